#include "gpu_backend/codegen/lifting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <functional>
#include <optional>
#include <string_view>

namespace infer {
namespace {

struct Number {
  std::string_view type;
  uint64_t bits;
};

/// Nothing, unless `text` is a decimal number and then `suffix`.
template <class Type>
std::optional<Type> parse(std::string_view text, std::string_view suffix) {
  Type value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && std::string_view(end, text.end()) == suffix ? std::optional(value) : std::nullopt;
}

std::optional<Number> number_in(std::string_view word) {
  if (std::isdigit(static_cast<unsigned char>(word[0])) == 0) return std::nullopt;
  if (const auto value = parse<uint64_t>(word, "u")) return Number{"uint", *value};
  if (const auto value = parse<uint64_t>(word, "ul")) return Number{"ulong", *value};
  if (word.find('.') == std::string_view::npos) return std::nullopt;
  if (const auto value = parse<float>(word, "f")) return Number{"float", std::bit_cast<uint32_t>(*value)};
  if (const auto value = parse<double>(word, "")) return Number{"double", std::bit_cast<uint64_t>(*value)};
  return std::nullopt;
}

/// The name, the number or else the one character that `text` starts with.
std::string_view first_word(std::string_view text) {
  const bool is_number = std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  size_t length = 0;
  for (char previous = 0; length < text.size(); previous = text[length++]) {
    const char next = text[length];
    const bool is_of_float = next == '.' || (previous == 'e' && (next == '+' || next == '-'));
    if (std::isalnum(static_cast<unsigned char>(next)) == 0 && next != '_' && !(is_number && is_of_float)) break;
  }
  return text.substr(0, std::max<size_t>(length, 1));
}

/// Asks, for each number in turn, what is to stand in its place. It stays where the answer is nothing.
Snippet replace_numbers(Snippet snippet, const std::function<std::optional<std::string>(const Number&)>& replace) {
  for (const std::string& name : snippet.sizes) {
    std::string& size = snippet.definitions.at(name);
    size = replace({"INDEX", std::stoull(size)}).value_or(size);
  }
  std::string text;
  for (std::string_view rest = snippet.text; !rest.empty();) {
    const std::string_view word = first_word(rest);
    const std::optional<Number> number = number_in(word);
    const std::optional<std::string> replacement = number ? replace(*number) : std::nullopt;
    text += replacement ? *replacement : word;
    rest.remove_prefix(word.size());
  }
  snippet.text = std::move(text);
  return snippet;
}

/// Reads each entry of the table once, at the kernel's start, and hands it on to the kernel's functions.
void declare_table(Snippet& snippet, const std::vector<Number>& entries) {
  auto& definitions = snippet.definitions;
  definitions["KERNEL_PARAMETERS"] += ", __global const ulong* restrict table";
  for (size_t place = 0; const auto& [type, bits] : entries) {
    const std::string value = type == "float"    ? fmt::format("as_float((uint)table[{}])", place)
                              : type == "double" ? fmt::format("as_double(table[{}])", place)
                                                 : fmt::format("table[{}]", place);
    definitions["DECLARE_POINTERS"] += fmt::format("const {} number{} = {}; ", type, place, value);
    definitions["PARAMETERS"] += fmt::format(", {} number{}", type, place);
    definitions["ARGUMENTS"] += fmt::format(", number{}", place++);
  }
}

}  // namespace

void Lifter::History::add(const std::vector<uint64_t>& numbers) {
  if (first.empty()) first = numbers;
  varies.resize(numbers.size());
  groups.resize(numbers.size());
  std::map<std::pair<size_t, uint64_t>, size_t> finer;
  for (size_t place = 0; place < numbers.size(); ++place) {
    if (numbers[place] != first[place]) varies[place] = true;
    groups[place] = finer.try_emplace({groups[place], numbers[place]}, finer.size()).first->second;
  }
}

LiftedSnippet Lifter::lift(const Snippet& snippet, const std::string& subject, size_t most_exact) {
  std::vector<uint64_t> numbers;
  const Snippet outline = replace_numbers(snippet, [&](const Number& number) {
    numbers.push_back(number.bits);
    return std::string(number.type);
  });
  History& history = histories_[outline][subject];
  history.add(numbers);
  if (history.exact.size() < most_exact) history.exact.insert(numbers);
  if (history.exact.contains(numbers)) return {snippet};

  std::vector<Number> entries;
  std::map<std::pair<size_t, std::string_view>, size_t> places;
  size_t count = 0;
  LiftedSnippet lifted{replace_numbers(snippet, [&](const Number& number) -> std::optional<std::string> {
    const size_t which = count++;
    if (!history.varies[which]) return std::nullopt;
    const auto [entry, is_new] = places.try_emplace({history.groups[which], number.type}, entries.size());
    if (is_new) entries.push_back(number);
    return fmt::format("number{}", entry->second);
  })};
  if (!entries.empty()) declare_table(lifted.snippet, entries);
  std::ranges::transform(entries, std::back_inserter(lifted.table), &Number::bits);
  return lifted;
}

}  // namespace infer
