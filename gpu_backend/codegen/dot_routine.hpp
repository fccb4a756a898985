#pragma once

#include "gpu_backend/codegen/routine.hpp"

namespace infer {

inline constexpr int kMostDotRows = 8;

/// How a product with a few rows is shared out. Reading the weights is nearly all of its work.
struct DotShape {
  int lanes;    ///< They take turns along the depth, so that together they read whole runs of a column.
  int columns;  ///< Of one item. They share their loads of the left operand.
  int steps;    ///< That a lane takes at once: a multiple of 8.
  Exchange exchange = Exchange::LocalMemory;
};

/// Whether it is a MatMul of floats with constant weights, packed or not.
bool is_linear_layer(const Graph& graph, ValueId product);
/// Whether it is such a one, with at most eight rows.
bool has_few_rows(const Graph& graph, ValueId product);
/// Whether the region has one product, and that is such a one.
bool suits_dots(const Graph& graph, const Region& region);
/// The rows that each item keeps sums for.
int dot_rows(const Graph& graph, ValueId product);
/// Whether a lane of packed weights can take so many steps with one scale and one zero point.
bool has_blocks_of(const Graph& graph, ValueId product, int steps);
/// The storage in which weights lie side by side along the depth. Nothing, if they do so already.
std::optional<Storage> weights_for_dots(const Graph& graph, ValueId product);

/// An item is a few columns of the result, in all its rows. With `Exchange::LocalMemory` and several lanes, `scratch`
/// has as many floats as the snippet's definition SCRATCH says.
Routine dot_routine(const Graph& graph, const Region& region, const DotShape& shape);

}  // namespace infer
