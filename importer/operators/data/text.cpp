#include <re2/re2.h>

#include <algorithm>
#include <locale>
#include <memory>
#include <utility>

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

/// A row for each element of `shape`, along one more axis.
Tensor padded_rows(Shape shape, const std::vector<Texts>& rows, const std::string& padding) {
  size_t longest = 0;
  for (const Texts& row : rows) longest = std::max(longest, row.size());
  Texts parts;
  for (const Texts& row : rows) {
    parts.insert(parts.end(), row.begin(), row.end());
    parts.insert(parts.end(), longest - row.size(), padding);
  }
  shape.push_back(static_cast<int64_t>(longest));
  return string_tensor(shape, parts);
}

Items string_split(const OnnxNode& node) {
  const auto step = [delimiter = node.text("delimiter", ""),
                     most_cuts = node.integer("maxsplit", -1)](const Tensors& operands) {
    std::vector<Texts> rows;
    std::vector<int64_t> counts;
    for (const std::string& text : strings_of(operands[0]))
      counts.push_back(std::ssize(rows.emplace_back(split_text(text, delimiter, most_cuts))));
    return Tensors{padded_rows(operands[0].shape(), rows, ""), Tensor::of_integers(operands[0].shape(), counts)};
  };
  const std::vector<Value> results = node.compute({node.input(0)}, step);
  return {results.begin(), results.end()};
}

/// Each character of UTF-8 by itself, and the same in every locale.
std::string in_case(const std::string& text, bool upper) {
  static const std::locale kUnicode("C.UTF-8");
  const auto& codec = std::use_facet<std::codecvt<wchar_t, char, std::mbstate_t>>(kUnicode);
  std::wstring letters(text.size(), 0);
  std::mbstate_t state{};
  const char* bytes_read = nullptr;
  wchar_t* letters_end = nullptr;
  codec.in(state, text.data(), text.data() + text.size(), bytes_read, letters.data(), letters.data() + letters.size(),
           letters_end);
  if (bytes_read != text.data() + text.size()) throw ModelError("the text \"{}\" is not UTF-8", text);
  for (wchar_t& letter : letters) letter = upper ? std::toupper(letter, kUnicode) : std::tolower(letter, kUnicode);

  std::string changed(letters.size() * codec.max_length(), 0);
  const wchar_t* letters_read = nullptr;
  char* end = nullptr;
  codec.out(state, letters.data(), letters_end, letters_read, changed.data(), changed.data() + changed.size(), end);
  return {changed.data(), end};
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

using Pattern = std::shared_ptr<const RE2>;

Pattern compiled_pattern(const std::string& text) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  auto pattern = std::make_shared<const RE2>(text, options);
  if (!pattern->ok()) throw ModelError("the pattern is invalid: {}", pattern->error());
  return pattern;
}

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

/// The matches in a text, or else what lies between them.
void add_pieces(std::string_view text, const RE2& pattern, bool keeps_matches, Texts& pieces) {
  size_t end = 0;
  re2::StringPiece match;
  for (size_t from = 0; from < text.size() &&
                        pattern.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &match, 1);) {
    const size_t start = match.data() - text.data();
    pieces.emplace_back(keeps_matches ? text.substr(start, match.size()) : text.substr(end, start - end));
    from = end = start + match.size();
    if (match.empty())
      from = std::find_if(text.begin() + std::min(from + 1, text.size()), text.end(), starts_character) - text.begin();
  }
  if (!keeps_matches) pieces.emplace_back(text.substr(end));
}

Value tokenizer(const OnnxNode& node) {
  const bool keeps_matches = node.has("tokenexp");
  std::vector<Pattern> patterns;
  std::ranges::transform(keeps_matches ? Texts{node.text("tokenexp")} : node.texts("separators"),
                         std::back_inserter(patterns), compiled_pattern);
  const auto step = [=, shortest = node.count("mincharnum"), marks = node.flag("mark"),
                     padding = node.text("pad_value")](const Tensors& operands) {
    std::vector<Texts> rows;
    for (const std::string& text : strings_of(operands[0])) {
      Texts& tokens = rows.emplace_back(1, text);
      for (const Pattern& pattern : patterns) {
        for (const std::string& token : std::exchange(tokens, {})) add_pieces(token, *pattern, keeps_matches, tokens);
      }
      std::erase_if(
          tokens, [&](const std::string& token) { return std::ranges::count_if(token, starts_character) < shortest; });
      if (marks) {
        tokens.insert(tokens.begin(), "\2");
        tokens.emplace_back("\3");
      }
    }
    return Tensors{padded_rows(operands[0].shape(), rows, padding)};
  };
  return node.compute({node.input(0)}, step)[0];
}

Value regex_full_match(const OnnxNode& node) {
  const Pattern pattern = compiled_pattern(node.text("pattern"));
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
      {"com.microsoft.Tokenizer", tokenizer, {1, "mark mincharnum pad_value separators tokenexp"}},
  };
}

}  // namespace infer
