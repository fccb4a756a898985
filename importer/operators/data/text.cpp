#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <limits>

#include "graph/data/strings.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// The operators that look inside strings, which is the host's work.

namespace infer {
namespace {

using Tensors = std::vector<Tensor>;
using Texts = std::vector<std::string>;

Value string_concat(const OnnxNode& node) {
  const Shape shape = broadcast_shapes(node.input(0).shape(), node.input(1).shape());
  return node.compute({broadcast(node.input(0), shape), broadcast(node.input(1), shape)}, [](const Tensors& operands) {
    Texts texts = strings_of(operands[0]);
    for (size_t at = 0; const std::string& tail : strings_of(operands[1])) texts[at++] += tail;
    return Tensors{string_tensor(operands[0].shape(), texts)};
  })[0];
}

/// Without a delimiter, runs of white space divide the parts and none is empty.
Texts split_text(std::string_view text, std::string_view delimiter, int64_t most_cuts) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  Texts parts;
  while (true) {
    if (delimiter.empty()) text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
    if (delimiter.empty() && text.empty()) return parts;
    const size_t cut = std::ssize(parts) == most_cuts ? std::string_view::npos
                       : delimiter.empty()            ? text.find_first_of(kSpaces)
                                                      : text.find(delimiter);
    parts.emplace_back(text.substr(0, cut));
    if (cut == std::string_view::npos) return parts;
    text.remove_prefix(cut + delimiter.size());
  }
}

Items string_split(const OnnxNode& node) {
  const auto step = [delimiter = node.text("delimiter", ""),
                     most_cuts = node.integer("maxsplit", -1)](const Tensors& operands) {
    std::vector<Texts> rows;
    std::vector<int64_t> counts;
    for (const std::string& text : strings_of(operands[0]))
      counts.push_back(std::ssize(rows.emplace_back(split_text(text, delimiter, most_cuts))));
    Shape shape = operands[0].shape();
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    Texts parts;
    for (Texts& row : rows) {
      row.resize(shape.back());
      parts.insert(parts.end(), row.begin(), row.end());
    }
    return Tensors{string_tensor(shape, parts), Tensor::of_integers(operands[0].shape(), counts)};
  };
  const std::vector<Value> results = node.compute({node.input(0)}, step);
  return {results.begin(), results.end()};
}

std::string in_case(std::string text, bool upper) {
  for (char& letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code > std::numeric_limits<signed char>::max())
      throw ModelError("only ASCII text can change its case, not \"{}\"", text);
    letter = static_cast<char>(upper ? std::toupper(code) : std::tolower(code));
  }
  return text;
}

Value string_normalizer(const OnnxNode& node) {
  const auto key = [exact = node.flag("is_case_sensitive")](const std::string& text) {
    return exact ? text : in_case(text, false);
  };
  Texts stop_words = node.texts("stopwords");
  std::ranges::transform(stop_words, stop_words.begin(), key);
  const std::string_view change = node.choice("case_change_action");
  return node.compute({node.input(0)}, [=](const Tensors& operands) {
    Texts kept;
    for (const std::string& text : strings_of(operands[0])) {
      if (!stop_words.empty() && std::ranges::count(stop_words, key(text)) != 0) continue;
      kept.push_back(change == "NONE" ? text : in_case(text, change == "UPPER"));
    }
    if (kept.empty()) kept.emplace_back();
    return Tensors{
        string_tensor(operands[0].shape().size() == 2 ? Shape{1, std::ssize(kept)} : Shape{std::ssize(kept)}, kept)};
  })[0];
}

Value regex_full_match(const OnnxNode& node) {
  const auto pattern = std::make_shared<const RE2>(node.text("pattern"), RE2::Quiet);
  if (!pattern->ok()) throw ModelError("the pattern is invalid: {}", pattern->error());
  return node.compute({node.input(0)}, [pattern](const Tensors& operands) {
    const Texts texts = strings_of(operands[0]);
    const auto matches = [&](int64_t at) { return RE2::FullMatch(texts[at], *pattern) ? 1.0 : 0.0; };
    return Tensors{Tensor::generate(DataType::Bool, operands[0].shape(), matches)};
  })[0];
}

}  // namespace

OperatorTable text_operators() {
  return {
      {"RegexFullMatch", regex_full_match, {1, "pattern"}},
      {"StringConcat", string_concat, {2}},
      {"StringNormalizer",
       string_normalizer,
       {1, "case_change_action=NONE|LOWER|UPPER is_case_sensitive locale stopwords"}},
      {"StringSplit", string_split, {1, "delimiter maxsplit"}},
  };
}

}  // namespace infer
