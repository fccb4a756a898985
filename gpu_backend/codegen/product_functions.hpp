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
  bool packs_bytes = true;    ///< Else bytes are loaded as shorts. Packed loads have four steps and four columns.
  bool keeps_halves = false;  ///< Factors are halves, for which the device needs cl_khr_fp16.
  bool makes_halves = false;  ///< The skeleton narrows the factors itself, so loads report those that would overflow.
};

/// What a GEMM skeleton needs for a region with one product, in Contraction's terms. Loads give zeros outside the
/// problem, and stores there do nothing. An index that starts a vector counts vectors, not elements.
///
///     BATCHES, ROWS, COLUMNS, DEPTH, INDEX, HAS_BYTES
///     FACTORS(N) OWN(load_left)(INDEX batch, INDEX row, INDEX steps, PARAMETERS)
///     FACTORS(N) OWN(load_right)(INDEX batch, INDEX step, INDEX columns, PARAMETERS)
///     SUMS(4) OWN(multiply_add)(SUMS(4) sums, FACTORS() left, FACTORS(4) right)
///     void OWN(store_results)(INDEX batch, INDEX row, INDEX columns, SUMS(N) sums, PARAMETERS), with the epilogue
///
/// Factors and sums are floats, except with `keeps_halves` and in a product of bytes. Its sums are ints, and its
/// factors are uints: four neighbouring steps count as one, so that a skeleton need not know.
Snippet product_functions(const Graph& graph, const Region& region, const ProductVectors& vectors);

/// Whether the region has one product, and the functions above can serve it.
bool has_product_functions(const Graph& graph, const Region& region);

/// The DEPTH of a product whose bytes are packed.
Extent packed_depth(const Graph& graph, ValueId product);

/// Weights in panels of `columns`, each with its steps in the order of the sum, and with `steps` of those side by side.
/// 16 columns and 4 steps give os_is_yx_osv16_isv4.
Storage weights_by_panel(const Graph& graph, ValueId product, int64_t columns, int64_t steps);

/// Weights as packed loads of `columns` want them: by panel if they are bytes, and else by step.
Storage weights_for_loads(const Graph& graph, ValueId product, int64_t columns);

/// Weights with the columns innermost and padded to `alignment`, and the steps in the order of the sum. They are
/// halves if the product's precision allows it.
Storage weights_by_step(const Graph& graph, ValueId product, int64_t alignment);

}  // namespace infer
