#pragma once

#include <string>

#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

/// Defines the macro NAME(sums, slice, left, group_bytes, right), which adds to 64 rows of `width` sums the products
/// of 32 bytes of depth. Both operands are swizzled rows of 128 bytes, named by `matrix_at`, and the left one's groups
/// of eight rows lie `group_bytes` apart. f32 operands are read as tf32, and bytes are summed as ints.
void define_multiply(Snippet& snippet, const std::string& name, DataType left, DataType right, int64_t width);

/// The same for block-diagonal weights, of which the right operand holds only the four 16 x 16 blocks.
void define_sliced_multiply(Snippet& snippet, const std::string& name);

}  // namespace infer
