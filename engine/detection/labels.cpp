#include <nlohmann/json.hpp>

#include "engine/detection/detection.hpp"
#include "engine/files/words.hpp"

namespace infer {
namespace {

/// Python's text for a list or a dictionary differs from JSON in its single quotes, and in keys that are numbers.
std::string python_as_json(std::string_view text) {
  std::string json;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote != 0 && letter == '\\' && at + 1 < text.size()) {
      const char escaped = text[++at];
      json += escaped == '\'' ? "'" : (escaped == 'x' ? "\\u00" : std::string{'\\', escaped});
    } else if (quote == 0 ? letter == '\'' || letter == '"' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
      json += '"';
    } else if (quote == 0 && letter >= '0' && letter <= '9') {
      const std::string_view number = text.substr(at, text.find_first_not_of("0123456789", at) - at);
      json.append("\"").append(number).append("\"");
      at += number.size() - 1;
    } else {
      json += letter == '"' ? "\\\"" : std::string(1, letter);
    }
  }
  return json;
}

}  // namespace

std::vector<std::string> labels_in(const std::map<std::string, std::string>& metadata) {
  constexpr int64_t kMostClasses = 1 << 20;
  for (const char* key : {"names", "id2label", "class_names", "classes", "labels"}) {
    if (!metadata.contains(key)) continue;
    const auto document = nlohmann::json::parse(python_as_json(metadata.at(key)), nullptr, /*allow_exceptions=*/false);
    if (!document.is_structured()) continue;
    std::vector<std::string> labels;
    for (const auto& [number, name] : document.items()) {
      const int64_t index = parse_integer(number).value_or(-1);
      if (index < 0 || index >= kMostClasses || !name.is_string()) return {};
      if (index >= std::ssize(labels)) labels.resize(index + 1);
      labels[index] = name;
    }
    return labels;
  }
  return {};
}

}  // namespace infer
