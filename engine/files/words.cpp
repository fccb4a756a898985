#include "engine/files/words.hpp"

#include <fmt/core.h>

#include <charconv>

namespace infer {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

std::string_view unbracketed(std::string_view text) {
  return text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find_first_of(separators);
    parts.push_back(trimmed(text.substr(0, end)));
  }
  return parts;
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse<int64_t>(text); }

std::optional<Scalar> parse_number(std::string_view text) {
  if (const auto integer = parse<int64_t>(text)) return *integer;
  if (const auto real = parse<double>(text)) return *real;
  if (text == "true" || text == "True" || text == "TRUE") return int64_t{1};
  if (text == "false" || text == "False" || text == "FALSE") return int64_t{0};
  return std::nullopt;
}

std::optional<Shape> parse_extents(std::string_view text) {
  Shape shape;
  for (const std::string_view part : split(unbracketed(text), "xX,")) {
    const std::optional<int64_t> extent = parse_integer(part);
    if (!extent || *extent < 0) return std::nullopt;
    shape.push_back(*extent);
  }
  return shape;
}

std::string with_commas(int64_t number) {
  return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string counted(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string unique_name(const std::string& name, std::set<std::string>& taken) {
  std::string result = name;
  for (int number = 1; !taken.insert(result).second; ++number) result = fmt::format("{}_{}", name, number);
  return result;
}

std::string quoted_list(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += fmt::format("{}\"{}\"", list.empty() ? "" : ", ", name);
  return list.empty() ? "none" : list;
}

}  // namespace infer
