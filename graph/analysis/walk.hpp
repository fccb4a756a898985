#pragma once

#include <vector>

#include "graph/analysis/region.hpp"

namespace infer {

/// The elements that kernels like to find side by side: a vector, or the smallest piece that memory delivers.
inline constexpr int64_t kRunLength = 8;

/// How a kernel goes through a value, shown by a few elements that it touches at about the same time.
/// Open extents count as their typical values.
struct Walk {
  ValueId value;
  /// Numbers, since expressions would grow with each view that they pass.
  std::vector<std::vector<int64_t>> positions;
  double elements;  ///< All that the kernel touches, repeats included.
  /// Scattered elements cost no more than this many times neighbouring ones, as caches keep the rest for later.
  double most_waste = 2;
};

/// An estimate of the bytes that a walk moves if its value has this layout.
double traffic(const Graph& graph, const Walk& walk, const Layout& layout);
/// The same for several, in the layouts that their values have.
double traffic(const Graph& graph, const std::vector<Walk>& walks);

/// Visits each element once, in a layout's order. Such a kernel can transpose in patches, and so wastes little.
Walk walk_in_order(const Graph& graph, ValueId value, const Layout& layout);
/// How a product's kernel reads an operand: along the depth of the left one, and along the columns of the right one.
Walk walk_of_operand(const Graph& graph, ValueId product, size_t operand);
/// Follows a walk back to the stored values that its own is computed from.
std::vector<Walk> stored_walks(const Graph& graph, const Walk& walk);

/// A region's walks, but for those over the operands of products and over long rows that it only reduces.
struct RegionWalks {
  Walk root;
  std::vector<Walk> inputs;
};
RegionWalks walks_of(const Graph& graph, const Region& region, const Layout& root_layout);

}  // namespace infer
