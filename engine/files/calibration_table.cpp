#include "engine/files/calibration_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

using Document = nlohmann::json;

constexpr int kVersion = 1;
/// TensorRT stores the step between neighbouring values of an i8.
constexpr double kTensorRtSteps = 127;

bool fits_float(double number) { return std::abs(number) <= std::numeric_limits<float>::max(); }

double real_of(const Document& number, const std::string& tensor) {
  if (!number.is_number() || !fits_float(number)) {
    throw UsageError("tensor \"{}\" has a value that is no finite number", tensor);
  }
  return number.get<float>();
}

Interval interval_of(const Document& low, const Document& high, const std::string& tensor) {
  const Interval interval{real_of(low, tensor), real_of(high, tensor)};
  if (interval.low > interval.high) throw UsageError("tensor \"{}\" has a range that ends before it starts", tensor);
  return interval;
}

TensorRange range_of(const Document& entry, const std::string& tensor) {
  const auto is_list = [](const Document& list, size_t size) { return list.is_array() && list.size() == size; };
  if (!entry.contains("range") || !is_list(entry["range"], 2)) {
    throw UsageError("tensor \"{}\" has no \"range\" of the form [low, high]", tensor);
  }
  TensorRange range{interval_of(entry["range"][0], entry["range"][1], tensor)};
  if (!entry.contains("channels")) return range;
  const double axis = entry.contains("axis") ? entry["axis"].get<double>() : range.channel_axis;
  if (axis != std::floor(axis) || axis < 0 || axis > std::numeric_limits<int>::max()) {
    throw UsageError("tensor \"{}\" has an \"axis\" that is no axis's number", tensor);
  }
  range.channel_axis = static_cast<int>(axis);
  for (const Document& channel : entry["channels"]) {
    if (!is_list(channel, 3))
      throw UsageError("tensor \"{}\" has a channel that is not [least, greatest, mean]", tensor);
    range.channels.push_back({interval_of(channel[0], channel[1], tensor), real_of(channel[2], tensor)});
  }
  return range;
}

/// ONNX Runtime writes a NumPy array as its "data", which is a number or a list of one.
const Document& only_number_in(const Document& value) {
  const Document& data = value.contains("data") ? value["data"] : value;
  return data.is_array() && data.size() == 1 ? data[0] : data;
}

/// Each tensor has a "lowest" and a "highest", or before ONNX Runtime 1.17 a list that starts with those two.
CalibrationTable onnxruntime_table_of(const Document& document) {
  CalibrationTable table;
  for (const auto& [name, entry] : (document.contains("CLS") ? document.at("data") : document).items()) {
    const bool is_list = entry.is_array() && entry.size() >= 2;
    if (!is_list && !(entry.contains("lowest") && entry.contains("highest"))) {
      throw UsageError("it is JSON, but neither infer's table, with a \"version\" and \"tensors\", nor ONNX Runtime's");
    }
    const Document& low = only_number_in(is_list ? entry[0] : entry["lowest"]);
    const Document& high = only_number_in(is_list ? entry[1] : entry["highest"]);
    if (!low.is_null() && !high.is_null()) table.tensors[name] = {.kept = interval_of(low, high, name)};
  }
  return table;
}

CalibrationTable table_of(const Document& document) {
  if (!document.contains("version") || !document.contains("tensors") || !document["tensors"].is_object()) {
    return onnxruntime_table_of(document);
  }
  if (const double version = document["version"]; version != kVersion) {
    throw UsageError("it has version {}, but this infer reads version {}", version, kVersion);
  }
  CalibrationTable table;
  const auto take = [&](const char* key, auto& field) {
    if (document.contains(key)) document[key].get_to(field);
  };
  take("method", table.method);
  take("model", table.model);
  take("fingerprint", table.fingerprint);
  if (document.contains("preprocessing")) take("preprocessing", table.preprocessing.emplace());
  if (document.contains("samples") && document["samples"].is_number_integer()) take("samples", table.samples);
  for (const auto& [name, entry] : document["tensors"].items()) table.tensors[name] = range_of(entry, name);
  return table;
}

/// Python writes the numbers that are not finite as words, which JSON lacks. They become null.
std::string as_standard_json(std::string_view text) {
  std::string result;
  for (bool is_quoted = false; !text.empty();) {
    size_t length = text.starts_with('\\') ? 2 : 1;
    std::string_view piece = text.substr(0, length);
    is_quoted = is_quoted != (piece == "\"");
    for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
      if (is_quoted || !text.starts_with(word)) continue;
      length = word.size();
      piece = "null";
    }
    result += piece;
    text.remove_prefix(std::min(length, text.size()));
  }
  return result;
}

CalibrationTable parse_json(std::string_view text) {
  try {
    return table_of(Document::parse(as_standard_json(text)));
  } catch (const Document::exception& error) {
    const std::string_view message = error.what();
    throw UsageError("its JSON is damaged: {}", message.substr(message.find("] ") + 2));
  }
}

std::optional<double> tensorrt_magnitude(std::string_view text) {
  uint32_t bits = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), bits, 16);
  if (failure != std::errc{} || end != text.end()) return std::nullopt;
  const double magnitude = std::bit_cast<float>(bits) * kTensorRtSteps;
  return magnitude < 0 ? std::nullopt : std::optional(magnitude);
}

std::optional<double> onnxruntime_highest(std::string_view text) {
  const std::optional<Scalar> number = parse_number(unbracketed(text));
  return number ? std::optional(to_double(*number)) : std::nullopt;
}

/// Lines of a name and a magnitude. Names can hold the separator, so a line parts at the last one.
struct LineFormat {
  size_t headers;
  std::string_view separators;
  std::optional<double> (*magnitude)(std::string_view);
  std::string_view example;
};

constexpr LineFormat kTensorRt{1, ":", tensorrt_magnitude, "TensorRT's \"name: 3c010a14\""};
constexpr LineFormat kOnnxRuntime{0, " \t", onnxruntime_highest,
                                  "ONNX Runtime's \"name 2.64\", and the file is neither JSON nor TensorRT's cache"};

CalibrationTable parse_lines(std::string_view text, const LineFormat& format) {
  CalibrationTable table;
  for (size_t number = 0; const std::string_view line : split(text, text.find('\n') == text.npos ? "\r" : "\n")) {
    if (++number <= format.headers || line.empty()) continue;
    const size_t end = line.find_last_of(format.separators);
    const auto magnitude = end == line.npos ? std::nullopt : format.magnitude(trimmed(line.substr(end + 1)));
    if (!magnitude) throw UsageError("line {} is not like {}", number, format.example);
    // An attention mask's range is infinite. It is as good as missing, which matters only if a layer needs it.
    // So is that of a tensor whose highest value is negative, which says nothing of how far down it goes.
    if (!fits_float(*magnitude) || *magnitude < 0) continue;
    const double limit = static_cast<float>(*magnitude);
    table.tensors[std::string(trimmed(line.substr(0, end)))] = {.kept = {-limit, limit}};
  }
  return table;
}

std::string json_text(const Document& value) { return value.dump(-1, ' ', false, Document::error_handler_t::replace); }

/// With the fewest digits that an f32 needs.
std::string json_list(const std::vector<double>& numbers) {
  return fmt::format("[{}]", fmt::join(std::vector<float>(numbers.begin(), numbers.end()), ", "));
}

std::string json_entry(const std::string& name, const TensorRange& range) {
  std::vector<std::string> channels;
  for (const auto& [extremes, mean] : range.channels)
    channels.push_back(json_list({extremes.low, extremes.high, mean}));
  return fmt::format("    {}: {{\"range\": {}{}}}", json_text(name), json_list({range.kept.low, range.kept.high}),
                     channels.empty() ? ""
                                      : fmt::format(", \"axis\": {}, \"channels\": [{}]", range.channel_axis,
                                                    fmt::join(channels, ", ")));
}

}  // namespace

CalibrationTable parse_table(std::string_view text, const Logger& log) {
  if (text.find('\0') != text.npos) throw UsageError("it is not UTF-8 text");
  text = trimmed(without_byte_order_mark(text));
  if (text.empty()) throw UsageError("it is empty");
  if (text.starts_with('{')) return parse_json(text);
  if (text.starts_with("TRT-")) return parse_lines(text, kTensorRt);
  CalibrationTable table = parse_lines(text, kOnnxRuntime);
  log(Severity::Warning,
      "ONNX Runtime's calibration.cache holds only each tensor's highest value, so values below minus that are "
      "clipped. Give the calibration.json that it writes beside it, which has both ends");
  return table;
}

std::string to_json_table(const CalibrationTable& table) {
  // A line a tensor, so that people can read, edit and compare tables.
  std::vector<std::string> entries;
  for (const auto& [name, range] : table.tensors) entries.push_back(json_entry(name, range));
  return fmt::format(
      R"({{
  "version": {},
  "method": {},
  "samples": {},
  "model": {},
  "fingerprint": {},
  "preprocessing": {},
  "tensors": {{
{}
  }}
}}
)",
      kVersion, json_text(table.method), table.samples, json_text(table.model), json_text(table.fingerprint),
      json_text(table.preprocessing ? Document(*table.preprocessing) : Document::object()), fmt::join(entries, ",\n"));
}

std::string to_tensorrt_cache(const CalibrationTable& table) {
  // TensorRT takes a cache only from a calibrator of the kind that it is building with.
  std::string text = table.method == "minmax" ? "TRT-8401-MinMaxCalibration\n" : "TRT-8401-EntropyCalibration2\n";
  for (const auto& [name, range] : table.tensors) {
    if (name.find_first_of("\r\n") != name.npos) {
      throw UsageError("TensorRT's format cannot hold the line break in tensor {}; use JSON", json_text(name));
    }
    const auto step = static_cast<float>(std::abs(range.kept.magnitude()) / kTensorRtSteps);
    text += fmt::format("{}: {:x}\n", name, std::bit_cast<uint32_t>(step));
  }
  return text;
}

}  // namespace infer
