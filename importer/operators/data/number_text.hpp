#pragma once

#include "graph/data/tensor.hpp"

namespace infer {

/// Each number as the shortest text that reads back the same; "NaN", "INF" or "-INF" if it is not finite.
Tensor numbers_as_text(const Tensor& numbers);

/// The numbers that strings spell. Throws a UsageError for a string that is no number.
Tensor numbers_from_text(const Tensor& strings, DataType type);

}  // namespace infer
