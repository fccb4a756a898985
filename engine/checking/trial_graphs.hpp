#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// A graph with seeded weights, and its input.
struct Trial {
  Graph graph;
  std::vector<Tensor> inputs;
};

/// One for each kind of work that has kernel families of its own. They are small enough for the host evaluator, and
/// their sizes fill no tile.
std::vector<Trial> small_trials(Precision precision);

/// One graph with the inputs and the output of each.
Trial side_by_side(std::span<const Trial* const> trials);

/// A product of two squares, of which the right one is constant.
Trial square_product(int64_t side, Precision precision);

/// Negates so many floats.
Trial large_map(int64_t elements);

}  // namespace infer
