#pragma once

#include "graph/graph.hpp"

namespace infer {

/// A Conv or a MatMul seen as a batch of matrix products, which is all that most kernels need to know of either:
///
///     result(batch, row, column) = sum over step of left(batch, row, step) * right(batch, step, column)
///
/// A convolution's batches are its groups, its rows are output pixels, and its steps run over the window with the
/// channels innermost. A MatMul whose right operand is one matrix has one batch, with all the left operand's rows.
class Contraction {
 public:
  /// The graph outlives this object.
  Contraction(const Graph& graph, ValueId product);

  Extent batches() const { return element_count(batch_extents_); }
  Extent rows() const { return element_count(row_extents_); }
  Extent columns() const { return columns_; }
  Extent depth() const { return element_count(depth_extents_); }
  /// The steps in one tap of the window.
  Extent channels() const { return depth_extents_.back(); }
  /// The axis of the result along which columns run, and of the left operand along which channels do.
  int column_axis() const { return conv_ != nullptr ? 1 : node_.rank() - 1; }

  Coordinates result(const Index& batch, const Index& row, const Index& column) const;

  /// Where the operands are read for one product of the sum. Outside `condition`, the left one is padding.
  struct Factors {
    Coordinates left;
    Coordinates right;
    Condition condition;
  };
  Factors factors(const Coordinates& result, const Index& step) const;

 private:
  const Node& node_;
  const Conv* conv_;
  const Extents& left_;
  const Extents& right_;
  Extents batch_extents_;
  Extents row_extents_;
  Extents depth_extents_;
  Extent columns_;
};

}  // namespace infer
