#include "tools/inputs/arguments.hpp"

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

Argument parse_argument(const std::string& text, const std::vector<std::string>& names) {
  if (is_present(text)) return {.file = text};
  // Both names and paths can hold '=' and ':', so only the known names show where to split.
  std::optional<std::string> missing;
  for (const std::string& name : names) {
    if (text.starts_with(name + ":=")) {
      const std::optional<Scalar> constant = parse_number(text.substr(name.size() + 2));
      if (!constant) throw UsageError("{}: what follows := must be one number", text);
      return {.name = name, .constant = constant};
    }
    if (!text.starts_with(name + "=")) continue;
    missing = text.substr(name.size() + 1);
    if (is_present(*missing)) return {.name = name, .file = *missing};
  }
  const size_t sign = text.find('=');
  if (missing || sign == std::string::npos) throw UsageError("cannot read {}: no such file", missing.value_or(text));
  throw UsageError("{} is no file, and what comes before its '=' is none of the names {}", text, quoted_list(names));
}

}  // namespace

std::vector<Argument> parse_arguments(const std::vector<std::string>& texts, const std::vector<std::string>& names) {
  std::vector<Argument> arguments;
  arguments.reserve(texts.size());
  for (const std::string& text : texts) arguments.push_back(parse_argument(text, names));
  return arguments;
}

}  // namespace infer
