#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace infer {

/// Reads the text of an Index as a C compiler would. Throws on a negative numerator, where C's division would differ.
class CExpression {
 public:
  static int64_t value_of(std::string_view text, std::span<const int64_t> variables) {
    CExpression expression(text, variables);
    const int64_t value = expression.conditional();
    if (!expression.rest_.empty()) throw std::invalid_argument("unexpected " + std::string(expression.rest_));
    return value;
  }

 private:
  CExpression(std::string_view text, std::span<const int64_t> variables) : rest_(text), variables_(variables) {}

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void require(std::string_view token) {
    if (!take(token)) throw std::invalid_argument("expected " + std::string(token));
  }

  // One function for each level of precedence, loosest first.

  int64_t conditional() {
    const int64_t condition = exclusive_or();
    if (!take(" ? ")) return condition;
    const int64_t yes = conditional();
    require(" : ");
    const int64_t no = conditional();
    return condition != 0 ? yes : no;
  }

  int64_t exclusive_or() {
    int64_t value = comparison();
    while (take(" ^ ")) value ^= comparison();
    return value;
  }

  int64_t comparison() {
    const int64_t left = sum();
    if (take(" < ")) return left < sum() ? 1 : 0;
    if (take(" > ")) return left > sum() ? 1 : 0;
    return left;
  }

  int64_t sum() {
    int64_t value = product();
    while (true) {
      if (take(" + ")) {
        value += product();
      } else if (take(" - ")) {
        value -= product();
      } else {
        return value;
      }
    }
  }

  int64_t product() {
    int64_t value = primary();
    while (true) {
      if (take(" * ")) {
        value *= primary();
      } else if (take(" / ")) {
        value = numerator(value) / primary();
      } else if (take(" % ")) {
        value = numerator(value) % primary();
      } else {
        return value;
      }
    }
  }

  int64_t primary() {
    if (take("i")) return variables_[number()];
    if (!take("(")) return number();
    const int64_t value = conditional();
    require(")");
    return value;
  }

  int64_t number() {
    size_t length = 0;
    const int64_t value = std::stoll(std::string(rest_.substr(0, 20)), &length);
    rest_.remove_prefix(length);
    return value;
  }

  static int64_t numerator(int64_t value) {
    if (value < 0) throw std::domain_error("a numerator is negative");
    return value;
  }

  std::string_view rest_;
  std::span<const int64_t> variables_;
};

}  // namespace infer
