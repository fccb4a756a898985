#include "gpu_backend/codegen/scalar.hpp"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>
#include <vector>

namespace infer {
namespace {

std::string vector_type(std::string_view scalar, size_t width) {
  return width == 1 ? std::string(scalar) : fmt::format("{}{}", scalar, width);
}

std::string_view float_pattern(Function function, DataType type) {
  const bool is_double = type == DataType::F64;
  switch (function) {
    case Function::Abs: return "fabs({0})";
    case Function::Floor: return "floor({0})";
    case Function::Round: return "rint({0})";
    case Function::Sqrt: return "sqrt({0})";
    case Function::Exp: return "exp({0})";
    case Function::Log: return "log({0})";
    case Function::Tanh: return "tanh({0})";
    case Function::Erf: return "erf({0})";
    case Function::Sigmoid: return "1 / (1 + exp(-{0}))";
    case Function::Divide: return "{0} / {1}";
    case Function::Remainder: return "fmod({0}, {1})";
    case Function::Power: return "pow({0}, {1})";
    case Function::Minimum: return is_double ? "{0} < {1} || isnan({0}) ? {0} : {1}" : "float_minimum({0}, {1})";
    case Function::Maximum: return is_double ? "{0} > {1} || isnan({0}) ? {0} : {1}" : "float_maximum({0}, {1})";
    default: throw std::logic_error(fmt::format("{} has no kernel for floats", name_of(function)));
  }
}

std::string_view integer_pattern(Function function, DataType type) {
  // Dividing by 0, or the lowest value by -1, would kill the process on a CPU device.
  const bool is_signed = !is_unsigned(type);
  switch (function) {
    case Function::Abs: return "abs({0})";
    case Function::Not: return type == DataType::Bool ? "!{0}" : "~{0}";
    case Function::Divide: return is_signed ? "{1} == 0 ? 0 : {1} == -1 ? -{0} : {0} / {1}" : "{1} ? {0} / {1} : 0";
    case Function::Remainder: return is_signed ? "{1} == 0 || {1} == -1 ? 0 : {0} % {1}" : "{1} ? {0} % {1} : 0";
    case Function::Minimum: return "min({0}, {1})";
    case Function::Maximum: return "max({0}, {1})";
    case Function::And: return "{0} & {1}";
    case Function::Or: return "{0} | {1}";
    case Function::Xor: return "{0} ^ {1}";
    default: throw std::logic_error(fmt::format("{} has no kernel for integers", name_of(function)));
  }
}

std::string_view pattern(Function function, DataType type) {
  switch (function) {
    case Function::Negate: return "-{0}";
    case Function::Add: return "{0} + {1}";
    case Function::Subtract: return "{0} - {1}";
    case Function::Multiply: return "{0} * {1}";
    case Function::Equal: return "{0} == {1}";
    case Function::Less: return "{0} < {1}";
    case Function::LessEqual: return "{0} <= {1}";
    case Function::Where: return "{0} ? {1} : {2}";
    default: return is_float(type) ? float_pattern(function, type) : integer_pattern(function, type);
  }
}

std::string cast(DataType from, DataType to, const std::string& value) {
  if (to == DataType::Bool) return value + " != 0";
  if (to == DataType::F16) return fmt::format("round_to_half({})", value);
  if (is_float(from) && !is_float(to)) return fmt::format("({})convert_long_sat({})", compute_type(to), value);
  return fmt::format("({}){}", compute_type(to), value);
}

}  // namespace

std::string_view compute_type(DataType type) { return type == DataType::F16 ? "float" : memory_type(type); }

std::string_view memory_type(DataType type) {
  switch (type) {
    case DataType::Bool:
    case DataType::U8: return "uchar";
    case DataType::I8: return "char";
    case DataType::I16: return "short";
    case DataType::U16: return "ushort";
    case DataType::I32: return "int";
    case DataType::U32: return "uint";
    case DataType::I64: return "long";
    case DataType::U64: return "ulong";
    case DataType::F16: return "half";
    case DataType::F32: return "float";
    case DataType::F64: return "double";
  }
  throw std::logic_error("a type has no name in kernels");
}

std::string literal(DataType type, Scalar value) {
  if (!is_float(type)) return fmt::format("(({}){}ul)", compute_type(type), static_cast<uint64_t>(to_integer(value)));
  const double real = to_double(value);
  if (std::isnan(real)) return fmt::format("(({})NAN)", compute_type(type));
  if (std::isinf(real)) return fmt::format("(({}){}INFINITY)", compute_type(type), real < 0 ? "-" : "");
  const std::string digits = type == DataType::F64 ? fmt::format("{:.16e}", real) : fmt::format("{:.8e}f", real);
  return std::signbit(real) ? "(" + digits + ")" : digits;
}

std::string call(Function function, DataType operand_type, DataType result_type,
                 std::span<const std::string> operands) {
  if (function == Function::Cast) return cast(operand_type, result_type, operands[0]);
  return fmt::format(fmt::runtime(pattern(function, operand_type)), operands[0], operands[1 % operands.size()],
                     operands.back());
}

std::string load_expression(DataType stored, int width, std::string_view pointer) {
  const std::string type = vector_type(memory_type(stored), width);
  if (stored == DataType::F16) return fmt::format("load_{}({})", type, pointer);
  return fmt::format("*(__global const {}*)({})", type, pointer);
}

std::string store_statement(DataType type, DataType stored, std::span<const std::string> values,
                            std::string_view pointer) {
  std::vector<std::string> parts(values.begin(), values.end());
  if (stored != type) {
    for (std::string& part : parts) part = fmt::format("saturate_half({})", part);
  }
  const std::string vector =
      fmt::format("({})({})", vector_type(compute_type(stored), parts.size()), fmt::join(parts, ", "));
  const std::string memory = vector_type(memory_type(stored), parts.size());
  if (stored == DataType::F16) return fmt::format("store_{}({}, {});", memory, vector, pointer);
  return fmt::format("*(__global {}*)({}) = {};", memory, pointer, vector);
}

}  // namespace infer
