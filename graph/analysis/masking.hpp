#pragma once

#include <span>

#include "graph/analysis/attention.hpp"

namespace infer {

/// What an attention's maps are known to do to its scores, on either side of a condition on their position. It is how a
/// causal or a windowed mask shows, however it was written.
struct Masking {
  enum class Effect {
    Unknown,
    Scales,  ///< A logit is its score times `scale`.
    Hides,   ///< It is minus infinity.
  };

  Condition condition;
  Effect inside = Effect::Unknown;
  Effect outside = Effect::Unknown;
  double scale = 1;

  Masking at(SymbolValues values) const;
  /// What holds for all the positions at which the variables are within these ranges. Its extents must be fixed.
  Effect effect_within(std::span<const Range> variables) const;
};

/// For the scores at `position`.
Masking masking_of(const Graph& graph, const Attention& attention, const Coordinates& position);

}  // namespace infer
