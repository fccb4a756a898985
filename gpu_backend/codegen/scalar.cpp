#include "gpu_backend/codegen/scalar.hpp"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>
#include <vector>

#include "graph/data/float_format.hpp"

namespace infer {
namespace {

std::string vector_type(std::string_view scalar, size_t width) {
  return width == 1 ? std::string(scalar) : fmt::format("{}{}", scalar, width);
}

std::string float_pattern(Function function, DataType type) {
  const bool is_double = type == DataType::F64;
  switch (function) {
    case Function::Abs: return "fabs({0})";
    case Function::Round: return "rint({0})";
    case Function::Sigmoid: return "1 / (1 + exp(-{0}))";
    case Function::Erf: return is_double ? "erf({0})" : "float_erf({0})";
    case Function::Divide: return "{0} / {1}";
    case Function::Remainder: return "fmod({0}, {1})";
    case Function::Power: return "pow({0}, {1})";
    case Function::Minimum: return is_double ? "{0} < {1} || isnan({0}) ? {0} : {1}" : "float_minimum({0}, {1})";
    case Function::Maximum: return is_double ? "{0} > {1} || isnan({0}) ? {0} : {1}" : "float_maximum({0}, {1})";
    // The others have the names that OpenCL gives them.
    default: return std::string(name_of(function)) + "({0})";
  }
}

std::string integer_pattern(Function function, DataType type) {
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
    case Function::Power: return "integer_power({0}, {1})";
    case Function::ShiftLeft: return fmt::format("(ulong){{1}} < {} ? {{0}} << {{1}} : 0", bits_of(type));
    case Function::ShiftRight: return fmt::format("(ulong){{1}} < {} ? {{0}} >> {{1}} : 0", bits_of(type));
    default: throw std::logic_error(fmt::format("{} has no kernel for integers", name_of(function)));
  }
}

std::string pattern(Function function, DataType type) {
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

bool is_narrow_float(DataType type) { return type == DataType::F16 || float_format(type); }

/// Calls scalar.cl's decode or encode for such a float.
std::string recode(std::string_view direction, DataType type, std::string_view operand) {
  const std::optional<FloatFormat> format = float_format(type);
  if (!format) return fmt::format("{}_half({})", direction, operand);
  return fmt::format("{}_float({}, {}, {}, {}, {}, {}, {})", direction, operand, format->mantissa_bits, format->bias,
                     format->sign_bit(), format->greatest_code(), format->overflow_code(), format->nan_code());
}

std::string bit_cast(DataType from, DataType to, const std::string& value) {
  const std::string bits = is_narrow_float(from) ? recode("encode", from, value) : value;
  if (is_narrow_float(to))
    return recode("decode", to, fmt::format("({}){}", size_of(to) == 1 ? "uchar" : "ushort", bits));
  return is_narrow_float(from) ? bits : fmt::format("as_{}({})", memory_type(to), bits);
}

std::string quantize(DataType to, const std::string& value) {
  return fmt::format("quantize({}, {}, {})", value, to_integer(lowest(to)), to_integer(highest(to)));
}

std::string cast(DataType from, DataType to, const std::string& value) {
  if (to == DataType::Bool) return value + " != 0";
  if (is_narrow_float(to)) return recode("decode", to, recode("encode", to, value));
  if (is_float(from) && to == DataType::U64)
    return fmt::format("{0} < 0 ? (ulong)convert_long_sat({0}) : convert_ulong_sat({0})", value);
  const std::string number = is_float(from) && !is_float(to) ? fmt::format("convert_long_sat({})", value) : value;
  // Shifting to the top of the byte and back drops the extra bits and extends the sign.
  if (bits_of(to) < 8) return fmt::format("({0})(({0}){1} << {2}) >> {2}", compute_type(to), number, 8 - bits_of(to));
  return fmt::format("({}){}", compute_type(to), number);
}

}  // namespace

std::string_view compute_type(DataType type) { return is_narrow_float(type) ? "float" : memory_type(type); }

std::string_view memory_type(DataType type) {
  if (type == DataType::F16) return "half";
  if (type == DataType::F32) return "float";
  if (type == DataType::F64) return "double";
  // The other floats lie there as their codes.
  const bool is_signed = !is_float(type) && !is_unsigned(type);
  switch (size_of(type)) {
    case 1: return is_signed ? "char" : "uchar";
    case 2: return is_signed ? "short" : "ushort";
    case 4: return is_signed ? "int" : "uint";
    default: return is_signed ? "long" : "ulong";
  }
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
  if (function == Function::Quantize) return quantize(result_type, operands[0]);
  if (function == Function::BitCast) return bit_cast(operand_type, result_type, operands[0]);
  return fmt::format(fmt::runtime(pattern(function, operand_type)), operands[0], operands[1 % operands.size()],
                     operands.back());
}

std::string load_expression(DataType stored, int width, std::string_view pointer) {
  const std::string type = vector_type(memory_type(stored), width);
  if (stored == DataType::F16) return fmt::format("load_{}({})", type, pointer);
  if (is_byte(stored) && width >= 4) {
    return fmt::format("as_{0}(whole_{1}(*(__global const {1}*)({2})))", type, vector_type("uint", width / 4), pointer);
  }
  if (!float_format(stored)) return fmt::format("*(__global const {}*)({})", type, pointer);
  std::vector<std::string> parts(width);
  for (int lane = 0; lane < width; ++lane)
    parts[lane] = recode("decode", stored, fmt::format("({})[{}]", pointer, lane));
  return fmt::format("({})({})", vector_type("float", width), fmt::join(parts, ", "));
}

std::string overflow_check(std::span<const std::string> values) {
  return fmt::format("note_overflow(peak{}(({})({})), status);", values.size(), vector_type("float", values.size()),
                     fmt::join(values, ", "));
}

std::string store_statement(DataType stored, std::span<const std::string> values, std::string_view pointer) {
  std::vector<std::string> parts(values.begin(), values.end());
  for (std::string& part : parts) {
    if (float_format(stored)) part = fmt::format("({}){}", memory_type(stored), recode("encode", stored, part));
  }
  const std::string memory = vector_type(memory_type(stored), parts.size());
  const std::string vector = fmt::format(
      "({})({})", stored == DataType::F16 ? vector_type("float", parts.size()) : memory, fmt::join(parts, ", "));
  if (stored == DataType::F16) return fmt::format("store_{}({}, {});", memory, vector, pointer);
  if (is_byte(stored) && parts.size() >= 4) {
    return fmt::format("*(__global {0}*)({1}) = whole_{0}(as_{0}({2}));", vector_type("uint", parts.size() / 4),
                       pointer, vector);
  }
  return fmt::format("*(__global {}*)({}) = {};", memory, pointer, vector);
}

}  // namespace infer
