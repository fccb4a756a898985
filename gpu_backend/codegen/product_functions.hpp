#pragma once

#include "gpu_backend/codegen/snippet.hpp"
#include "graph/analysis/region.hpp"

namespace infer {

/// The neighbouring elements that one call moves: 2, 4, 8 or 16.
struct ProductVectors {
  int steps;      ///< Of the left operand.
  int columns;    ///< Of the right operand.
  int results;    ///< Along a row of the result.
  int most_rows;  ///< A tile's size, by which indices can run past the problem's.
  int most_columns;
  int most_steps;
};

/// What a GEMM skeleton needs for a region with one product, in Contraction's terms. Loads give zeros outside the
/// problem, and stores there do nothing. An index that starts a vector counts vectors, not elements.
///
///     BATCHES, ROWS, COLUMNS, DEPTH, INDEX
///     floatN OWN(load_left)(INDEX batch, INDEX row, INDEX steps, PARAMETERS)
///     floatN OWN(load_right)(INDEX batch, INDEX step, INDEX columns, PARAMETERS)
///     void OWN(store_results)(INDEX batch, INDEX row, INDEX columns, floatN sums, PARAMETERS), with the epilogue
Snippet product_functions(const Graph& graph, const Region& region, const ProductVectors& vectors);

/// Weights with the columns innermost and padded to `alignment`, and the steps in the order of the sum. They are
/// halves if the product's precision allows it.
Storage weights_by_step(const Graph& graph, ValueId product, int64_t alignment);

}  // namespace infer
