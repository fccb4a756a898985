#pragma once

#include <span>

#include "graph/operation.hpp"

namespace infer {

/// The host evaluator's part for a Recurrence.
Tensor evaluate_recurrence(const Recurrence& recurrence, std::span<const Tensor> operands);

}  // namespace infer
