#pragma once

#include <vector>

#include "graph/analysis/walk.hpp"
#include "graph/target.hpp"

namespace infer {

/// A product's wish to find an operand's elements side by side along one axis.
struct Reader {
  ValueId product;
  size_t operand;
  int inner_axis;
  bool is_strict;  ///< Its kernel cannot do without `copy_strides`, and the demand's type. Any other is only slower.
  /// It takes the last two axes as a matrix, and finds each matrix wherever it starts.
  bool takes_matrices = false;
  bool may_transpose = false;  ///< Either of those two may be the inner one.
};

/// The readers that one reordered copy of a value would serve.
struct Demand {
  ValueId value;
  Storage storage;
  std::vector<Reader> readers;
};

/// One for each operand of a product and each storage that it is wanted in.
std::vector<Demand> demands_of(const Graph& graph, const std::vector<Region>& regions, const Target& target);

// The functions below judge the layouts that the graph has when they are called. Costs are in bytes of traffic.

/// What a reader loses without the copy. That is infinite if it is strict and cannot read the value as it is.
double loss_of(const Graph& graph, const Demand& demand, const Reader& reader);

struct DemandCosts {
  double without_copy;
  double of_copy;
};
DemandCosts costs_of(const Graph& graph, const Demand& demand, const Target& target);

}  // namespace infer
