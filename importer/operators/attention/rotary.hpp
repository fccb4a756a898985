#pragma once

#include "graph/builder/builder.hpp"

namespace infer {

/// Turns pairs of the first features of [batch, heads, length, size] by angles [batch or 1, 1, length, pairs]. A pair
/// is two neighbours if they are interleaved, and else one feature from each half.
Value rotated(Value x, Value cosines, Value sines, bool is_interleaved);

/// The angles at `places`, [batch or 1, 1, length, 1], in a table [places, pairs].
Value angles_at(Value table, Value places);

}  // namespace infer
