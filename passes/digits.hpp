#pragma once

#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// Where a value needs all the digits of a float, because what follows magnifies its rounding.
enum class Digits {
  Nowhere,
  InStorage,
  InFactors,  ///< For a product: in its operands as well.
};

/// For each value. Unlike a synthesiser's frames, these needs reach back only to the nearest layer.
std::vector<Digits> needed_digits(const Graph& graph);

/// Whether a node is a product of so few terms that it may transform coordinates.
bool is_shallow_product(const Graph& graph, const Node& node);

}  // namespace infer
