#pragma once

#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// softmax(maps(queries x keys)) x values, found by its structure.
struct Attention {
  ValueId scores;                ///< The first MatMul.
  ValueId logits;                ///< What the softmax is taken of: the scores after any scale and mask.
  ValueId result;                ///< The second MatMul.
  std::vector<ValueId> members;  ///< All from the scores to the result.
  bool zeroes_hidden_rows;       ///< A row whose softmax is NaN gives zeros.
};

/// The attention that ends in `product`, if there is one. Its members may have other readers too.
std::optional<Attention> match_attention(const Graph& graph, ValueId product);

}  // namespace infer
