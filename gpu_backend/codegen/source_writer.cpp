#include "gpu_backend/codegen/source_writer.hpp"

#include <utility>

namespace infer {

Index SourceWriter::variable(std::string name, int64_t extent) {
  variables_.push_back(std::move(name));
  return Index::variable(static_cast<int>(variables_.size()) - 1, extent);
}

std::string SourceWriter::format(const Index& index) const {
  return index.format({.variable = [&](int number) { return variables_.at(number); },
                       .number = [&](int64_t value) { return format_extent(value); }});
}

std::string SourceWriter::format_signed(const Index& index) const {
  return fmt::format("({})({})", is_wide_ ? "long" : "int", format(index));
}

std::string SourceWriter::format(const Condition& condition) const {
  std::string text;
  for (const auto& [index, extent] : condition) {
    // A negative index wraps round, so one comparison tests both ends.
    text += fmt::format("{}{} < {}", text.empty() ? "" : " && ", format(index), format_extent(extent));
  }
  return text.empty() ? "true" : text;
}

std::string SourceWriter::format_extent(int64_t extent) const {
  return fmt::format("{}{}", extent, is_wide_ ? "ul" : "u");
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

Index SourceWriter::open_loop(int64_t count) {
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
