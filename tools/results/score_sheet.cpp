#include "tools/results/score_sheet.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/data/strings.hpp"
#include "graph/error.hpp"
#include "tools/files/csv.hpp"

namespace infer {
namespace {

/// A float has the fewest digits that give it back, and NaN is a missing value.
void append_element(std::string& row, const Tensor& tensor, int64_t offset) {
  const Scalar value = tensor.at(offset);
  const auto append = [&](auto number) { row += fmt::format(FMT_COMPILE("{}"), number); };
  if (tensor.type() == DataType::String) return append_csv_text(row, string_of_number(to_integer(value)));
  if (tensor.type() == DataType::U64) return append(static_cast<uint64_t>(to_integer(value)));
  if (!is_float(tensor.type())) return append(to_integer(value));
  const double real = to_double(value);
  if (std::isnan(real)) return;
  tensor.type() == DataType::F64 ? append(real) : append(static_cast<float>(real));
}

std::vector<std::string> texts_of(const Tensor& keys) {
  if (keys.type() == DataType::String) return strings_of(keys);
  std::vector<std::string> texts;
  for (const int64_t key : keys.integers()) texts.push_back(std::to_string(key));
  return texts;
}

}  // namespace

bool is_sheet_destination(const std::filesystem::path& destination) {
  return (extension_of(destination) == ".csv" || extension_of(destination) == ".tsv") && !is_folder(destination);
}

ScoreSheet::ScoreSheet(const std::filesystem::path& path, Declarations outputs, std::vector<std::string> labels)
    : file_(path),
      separator_(extension_of(path) == ".tsv" ? '\t' : ','),
      outputs_(std::move(outputs)),
      labels_(std::move(labels)) {}

void ScoreSheet::append(const NamedTensors& outputs, int64_t count, int64_t size, const std::string& sample) {
  std::vector<int64_t> widths;
  for (const auto& [name, tensor] : outputs) {
    if (size != 1 && (tensor.shape().empty() || tensor.shape().front() != size)) {
      throw UsageError(
          "output \"{}\" ({}) has no row for each of {} rows; leave it out with --output, or use --batch 1", name,
          to_string(tensor.shape()), size);
    }
    widths.push_back(tensor.size() / size);
  }
  if (widths_.empty()) {
    widths_ = widths;
    write_headings(names_of(outputs), !sample.empty());
  }
  if (widths != widths_)
    throw UsageError("the outputs do not fill the same columns as those before them; write to an .npz or a folder");

  std::string text;
  for (int64_t row = 0; row < count; ++row) {
    const size_t start = text.size();
    if (!sample.empty()) {
      append_csv_text(text, sample);
      text += separator_;
    }
    for (size_t which = 0; which < outputs.size(); ++which) {
      for (int64_t offset = row * widths[which]; offset < (row + 1) * widths[which]; ++offset) {
        append_element(text, outputs[which].tensor, offset);
        text += separator_;
      }
    }
    if (text.size() > start) text.pop_back();
    // Readers skip a blank line.
    text += text.size() == start ? "\"\"\n" : "\n";
  }
  file_.append(text);
  rows_ += count;
}

void ScoreSheet::finish() {
  if (widths_.empty()) {
    for (const PortDeclaration& port : outputs_) {
      const Shape shape = port.shape && !port.shape->empty() ? smallest_shape(port) : Shape{1};
      widths_.push_back(port.map_keys ? port.map_keys->size() : element_count(std::span(shape).subspan(1)));
    }
    write_headings(names_of(outputs_), false);
  }
  file_.commit();
}

void ScoreSheet::write_headings(const std::vector<std::string>& names, bool has_samples) {
  std::vector<std::string> headings;
  if (has_samples) headings.emplace_back("sample");
  for (size_t which = 0; const std::string& name : names) {
    const int64_t width = widths_[which++];
    const auto port = std::ranges::find(outputs_, name, &PortDeclaration::name);
    const std::vector<std::string> classes =
        port != outputs_.end() && port->map_keys ? texts_of(*port->map_keys) : labels_;
    for (int64_t place = 0; place < width; ++place) {
      const std::string suffix = std::ssize(classes) == width ? classes[place] : std::to_string(place);
      headings.push_back(width == 1 ? name : name + "_" + suffix);
    }
  }
  std::string text;
  for (std::set<std::string> taken; const std::string& heading : headings) {
    if (!taken.empty()) text += separator_;
    append_csv_text(text, unique_name(heading, taken));
  }
  file_.append(text + "\n");
}

}  // namespace infer
