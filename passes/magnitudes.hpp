#pragma once

#include <optional>
#include <vector>

#include "graph/builder/builder.hpp"

// How large values are. A rewrite that is exact on paper asks this before it moves a constant, and so does the choice
// of what may be a half.

namespace infer {

/// The largest magnitude among a constant's elements, where NaN counts as infinite. Nothing for any other value, or for
/// a constant that is left to the device.
std::optional<double> largest_magnitude(Value value);

/// Whether it lies within 2^10 of 1.
bool is_moderate_magnitude(double magnitude);
/// Whether a factor is known, and its largest magnitude is moderate. Moving it across a sum can then overflow
/// or underflow only a result that is that close to the limits of its type.
bool is_moderate_factor(Value factor);
/// Whether a term is known, and at most 2^10 in magnitude. Adding it sooner or later then moves a sum by less than
/// 1e-4 besides the sum's own rounding, while a mask of -1e9 would swallow all that is added before it cancels.
bool is_moderate_term(Value term);

/// An estimate of each value's root mean square, from the graph's constants, if its inputs are near 1. It is no bound.
std::vector<double> typical_magnitudes(const Graph& graph);

}  // namespace infer
