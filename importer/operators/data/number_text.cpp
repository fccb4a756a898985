#include "importer/operators/data/number_text.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>
#include <optional>

#include "graph/data/strings.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

std::string text_of(Scalar number, DataType type) {
  if (type == DataType::U64) return std::to_string(static_cast<uint64_t>(to_integer(number)));
  if (!is_float(type)) return std::to_string(to_integer(number));
  const double real = to_double(number);
  if (std::isnan(real)) return "NaN";
  if (std::isinf(real)) return real < 0 ? "-INF" : "INF";
  return type == DataType::F64 ? fmt::format("{}", real) : fmt::format("{}", static_cast<float>(real));
}

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

Scalar number_of(std::string_view text, bool wants_integer) {
  if (wants_integer) {
    if (const auto integer = parse_whole<int64_t>(text)) return *integer;
    if (const auto integer = parse_whole<uint64_t>(text)) return static_cast<int64_t>(*integer);
  }
  if (const auto real = parse_whole<double>(text)) return *real;
  throw UsageError("the model casts the string \"{}\" to a number, which it is not", text);
}

}  // namespace

Tensor numbers_as_text(const Tensor& numbers) {
  std::vector<std::string> texts(numbers.size());
  for (int64_t at = 0; std::string & text : texts) text = text_of(numbers.at(at++), numbers.type());
  return string_tensor(numbers.shape(), texts);
}

Tensor numbers_from_text(const Tensor& strings, DataType type) {
  const std::vector<std::string> texts = strings_of(strings);
  return Tensor::generate(type, strings.shape(), [&](int64_t at) { return number_of(texts[at], !is_float(type)); });
}

}  // namespace infer
