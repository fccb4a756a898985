#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "graph/index/coordinates.hpp"

namespace infer {

/// Writes the body of one OpenCL C function: its statements, its blocks, and the index expressions in them.
class SourceWriter {
 public:
  /// Indices are unsigned, which divides fastest, and have 32 bits unless `needs_wide_indices`.
  explicit SourceWriter(bool needs_wide_indices) : is_wide_(needs_wide_indices) {}

  std::string_view index_type() const { return is_wide_ ? "ulong" : "uint"; }

  /// Lets index expressions use a C variable that runs from 0 up to `extent`. Variables are numbered in this order.
  Index variable(std::string name, int64_t extent);
  std::string format(const Index& index) const;
  /// With the sign that `format` loses.
  std::string format_signed(const Index& index) const;
  std::string format(const Condition& condition) const;
  /// Every size in a kernel is printed here.
  std::string format_extent(int64_t extent) const;

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    append(fmt::format(pattern, std::forward<Arguments>(arguments)...));
  }
  std::string fresh_name(std::string_view stem);
  /// Declares a constant, and returns its name.
  std::string define(std::string_view type, std::string_view expression);

  void open(std::string_view header);
  /// Opens a loop, and returns its counter.
  Index open_loop(int64_t count);
  void close();
  int depth() const { return depth_; }

  const std::string& text() const { return text_; }

 private:
  void append(std::string_view line);

  bool is_wide_;
  std::vector<std::string> variables_;
  std::string text_;
  int depth_ = 1;
  int names_ = 0;
};

}  // namespace infer
