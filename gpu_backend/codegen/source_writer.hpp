#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/data/data_type.hpp"
#include "graph/index/coordinates.hpp"

namespace infer {

/// Writes the body of one OpenCL C function: its statements, its blocks, and the index expressions in them.
class SourceWriter {
 public:
  /// Indices are unsigned, which divides fastest, and have 32 bits unless `needs_wide_indices`.
  /// Open extents are written in terms of `symbols`: see Snippet.
  SourceWriter(bool needs_wide_indices, std::vector<int> symbols)
      : is_wide_(needs_wide_indices), symbols_(std::move(symbols)) {}

  /// From now on, all but small numbers are arguments, up to `most` of them, so that kernels which differ only in those
  /// are one.
  void take_numbers_as_arguments(int64_t most) { most_numbers_ = is_wide_ ? 0 : most; }
  bool takes_numbers() const { return most_numbers_ > 0; }
  /// See Snippet::numbers.
  const std::vector<uint32_t>& numbers() const { return numbers_; }

  std::string_view index_type() const { return is_wide_ ? "ulong" : "uint"; }

  /// Lets index expressions use a C variable that runs from 0 up to `extent`. Variables are numbered in this order.
  Index variable(std::string name, Extent extent);
  /// The same for one that may run past its extent, and then counts as the last.
  Index clamped_variable(std::string_view name, Extent extent);
  std::string format(const Index& index);
  /// With the sign that `format` loses.
  std::string format_signed(const Index& index);
  std::string format(const Condition& condition);
  /// Every size in a kernel is printed here.
  std::string format_extent(Extent extent);
  std::string format_literal(DataType type, Scalar value);

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    append(fmt::format(pattern, std::forward<Arguments>(arguments)...));
  }
  std::string fresh_name(std::string_view stem);
  /// Declares a constant, and returns its name.
  std::string define(std::string_view type, std::string_view expression);

  void open(std::string_view header);
  /// Opens a loop, and returns its counter.
  Index open_loop(Extent count);
  void close();
  int depth() const { return depth_; }

  const std::string& text() const { return text_; }

 private:
  void append(std::string_view line);
  /// The name of the argument with these bits, if there can be one.
  std::optional<std::string> argument(uint32_t bits);

  bool is_wide_;
  std::vector<int> symbols_;
  int64_t most_numbers_ = 0;
  std::vector<uint32_t> numbers_;
  std::vector<std::string> variables_;
  std::string text_;
  int depth_ = 1;
  int names_ = 0;
};

}  // namespace infer
