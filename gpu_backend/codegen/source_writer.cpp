#include "gpu_backend/codegen/source_writer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "gpu_backend/codegen/scalar.hpp"
#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

Index SourceWriter::variable(std::string name, Extent extent) {
  variables_.push_back(std::move(name));
  return Index::variable(static_cast<int>(variables_.size()) - 1, extent);
}

Index SourceWriter::clamped_variable(std::string_view name, Extent extent) {
  return variable(fmt::format("min({}, ({})({}))", name, index_type(), format_extent(extent - 1)), extent);
}

std::string SourceWriter::format(const Index& index) {
  return index.format({.variable = [&](int number) { return variables_.at(number); },
                       .number = [&](Extent value) { return format_extent(value); }});
}

std::string SourceWriter::format_signed(const Index& index) {
  return fmt::format("({})({})", is_wide_ ? "long" : "int", format(index));
}

std::string SourceWriter::format(const Condition& condition) {
  std::string text;
  for (const auto& [index, extent] : condition) {
    // A negative index wraps round, so one comparison tests both ends. `&&` would be a branch, past which no load
    // moves.
    text += (text.empty() ? "" : " & ") + format(index);
    text += " < " + format_extent(extent);
  }
  return text.empty() ? "true" : text;
}

std::string SourceWriter::format_extent(Extent extent) {
  if (extent.is_open()) return formula_in_kernel(extent, symbols_, index_type());
  // Small numbers are the sizes of windows, vectors and blocks, which decide how memory is read.
  constexpr int64_t kLargestKept = 16;
  const std::optional<std::string> name = extent > kLargestKept ? argument(extent) : std::nullopt;
  return name.value_or(fmt::format("{}{}", extent, is_wide_ ? "ul" : "u"));
}

std::string SourceWriter::format_literal(DataType type, Scalar value) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(to_double(value)));
  const std::optional<std::string> name = type == DataType::F32 ? argument(bits) : std::nullopt;
  return name ? fmt::format("as_float({})", *name) : literal(type, value);
}

std::optional<std::string> SourceWriter::argument(uint32_t bits) {
  const auto place = std::ranges::find(numbers_, bits) - numbers_.begin();
  if (place >= most_numbers_) return std::nullopt;
  if (place == std::ssize(numbers_)) numbers_.push_back(bits);
  return fmt::format("number{}", place);
}

std::string SourceWriter::fresh_name(std::string_view stem) { return fmt::format("{}{}", stem, names_++); }

std::string SourceWriter::define(std::string_view type, std::string_view expression) {
  std::string name = fresh_name("v");
  line("const {} {} = {};", type, name, expression);
  return name;
}

void SourceWriter::open(std::string_view header) {
  line("{} {{", header);
  ++depth_;
}

Index SourceWriter::open_loop(Extent count) {
  const std::string counter = fresh_name("step");
  open(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", index_type(), counter, format_extent(count)));
  return variable(counter, count);
}

void SourceWriter::close() {
  --depth_;
  append("}");
}

void SourceWriter::append(std::string_view line) { text_ += fmt::format("{:{}}{}\n", "", 2 * depth_, line); }

}  // namespace infer
