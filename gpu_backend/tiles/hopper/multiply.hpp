#pragma once

#include <string>

#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

/// One instruction of the tensor cores, which adds to 64 rows of `width` sums the products of a slice of depth.
/// f32 operands are read as tf32, and bytes are summed as ints.
struct Multiplication {
  /// How the right operand lies in local memory.
  enum class Right {
    Squares,  ///< For each eight columns, two squares of those by 16 bytes. The pairs lie `block_bytes` apart.
    Columns,  ///< A swizzled row of 128 bytes for each column.
    Steps,    ///< A swizzled row of 64 halves for each step of depth, in blocks that lie `block_bytes` apart.
  };

  DataType left = DataType::F16;
  DataType right = DataType::F16;
  int64_t width = 0;
  Right form = Right::Squares;
  int64_t block_bytes = 0;
  /// The left operand is four words in registers, and not swizzled rows of 128 bytes.
  bool holds_left = false;
};

/// Defines the macro NAME(sums, left, group_bytes, right, adds). Operands in local memory are named by `matrix_at`, and
/// the left one's groups of eight rows lie `group_bytes` apart. Unless it adds, the sums start from zero.
void define_multiply(Snippet& snippet, const std::string& name, const Multiplication& multiplication);

}  // namespace infer
