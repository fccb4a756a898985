#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/data/tensor.hpp"
#include "graph/function.hpp"
#include "graph/index/coordinates.hpp"

// In the index expressions below, variable n is the result's coordinate along axis n.

namespace infer {

struct Input {
  bool operator==(const Input&) const = default;
};

struct Constant {
  Tensor tensor;

  bool operator==(const Constant&) const = default;
};

/// Each element is the value of an index expression, converted to the result's type.
struct Iota {
  Index index;

  bool operator==(const Iota&) const = default;
};

/// Applies a scalar function to operands that broadcast to the result's shape.
struct Map {
  Function function;
  /// For a Cast to f16 that the model does not ask for: like any map of halves, it need not round inside a kernel.
  bool may_stay_wide = false;

  bool operator==(const Map&) const = default;
};

/// Reads its operand at `source` where `condition` holds, and is `fill` elsewhere.
struct View {
  Coordinates source;
  Condition condition;
  Scalar fill;

  bool operator==(const View&) const = default;
};

/// Folds its operand along `axes` (ascending) with Add, Multiply, Minimum or Maximum.
struct Reduce {
  Function function;
  std::vector<int> axes;
  bool keep_axes;  ///< Whether they stay in the result, with extent 1.

  bool operator==(const Reduce&) const = default;
};

/// Convolves [images, channels, space...] with weights [outputs, channels / groups, window...]. Members have one
/// entry a spatial axis. The result's shape gives the padding after the data. Like a MatMul, it sums bytes in i32.
struct Conv {
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  Extents pads;  ///< Zeros before the data; negative to skip data.
  /// The distance that zeros put between neighbouring input elements: a transposed convolution's stride.
  std::vector<int64_t> spreads;
  int64_t groups = 1;

  bool operator==(const Conv&) const = default;
};

/// Multiplies [..., rows, depth] by [..., depth, columns]. The leading axes broadcast.
struct MatMul {
  bool operator==(const MatMul&) const = default;
};

struct Concat {
  int axis;

  bool operator==(const Concat&) const = default;
};

/// Reads its first operand at positions that depend on data. Each axis without an expression in `source` takes its
/// coordinate from the next operand, an integer tensor that broadcasts to the result's shape.
struct Gather {
  std::vector<std::optional<Index>> source;

  bool operator==(const Gather&) const = default;
};

/// A copy of its first operand into which the third is written, in order. Each element goes where it lies itself,
/// except along `axis`, where the second operand, an integer tensor that broadcasts to the third, gives its coordinate.
struct Scatter {
  int axis;
  std::optional<Function> function;  ///< Combines the old element with the new one, which otherwise replaces it.
  bool is_sorted = false;            ///< The indices ascend along `axis`.

  bool operator==(const Scatter&) const = default;
};

/// Each element folds, with Add or Multiply, its operand's elements along `axis` up to and including its own.
struct Cumulative {
  Function function;
  int axis;

  bool operator==(const Cumulative&) const = default;
};

/// The i64 coordinates along `axis` that put its operand in order. Equal elements keep theirs, and NaN is the greatest.
struct Sort {
  int axis;
  bool descending;

  bool operator==(const Sort&) const = default;
};

/// Takes each row of its first operand, unsigned keys [rows, columns], down decision trees, and folds the leaves that
/// it reaches into [rows, groups, targets]. The third operand has the leaves, [leaves, targets].
///
/// The second is records of four keys: column, first, span, next. A row goes on to the record `next` if its key in
/// `column`, less `first`, is at most `span`, and else to the one after it. A record that leads to itself is the leaf
/// numbered `first`. The table starts with each group's roots.
struct Forest {
  Function function;  ///< Add, Minimum or Maximum.
  int64_t trees;      ///< In each group.
  int64_t depth = 0;  ///< The most steps from a root to a leaf.

  bool operator==(const Forest&) const = default;
};

/// A recurrent layer with ONNX's usual cell, in f32. Its operands are
///   what the input gives each gate   [steps, samples, directions, gates * hidden]
///   the recurrent weights            [directions, hidden, gates * hidden]
///   the first states                 [states, samples, directions, hidden]
///   a bias that a GRU resets         [directions, hidden]
///   i64 lengths                      [samples], from which on steps leave the states as they are.
/// The result is every step's output and then the last states: [steps + states, samples, directions, hidden].
struct Recurrence {
  int gates;                 ///< 1 for a simple cell, 3 for a GRU that resets after its product, 4 for an LSTM.
  bool is_reversed = false;  ///< Its first direction runs backwards. A second one always does.

  int64_t states() const { return gates == 4 ? 2 : 1; }
  bool operator==(const Recurrence&) const = default;
};

/// Its operand, in other storage.
struct Reorder {
  bool operator==(const Reorder&) const = default;
};

using Operation = std::variant<Input, Constant, Iota, Map, View, Reduce, Conv, MatMul, Concat, Gather, Scatter,
                               Cumulative, Sort, Forest, Recurrence, Reorder>;

/// One word: "conv", "view", or a map's function.
std::string name_of(const Operation& operation);

/// The type of a Conv or a MatMul whose factors have this one.
inline DataType sum_type(DataType factors) { return is_byte(factors) ? DataType::I32 : factors; }

/// The value that a reduction over no elements has.
Scalar identity_of(const Reduce& reduce, DataType type);

/// Where a reduction reads its operand: at `reduced` along its axes, for the result at `position`.
Coordinates reduce_position(const Reduce& reduce, const Coordinates& position, const Coordinates& reduced);
/// The extents of the axes that a reduction folds.
Extents reduced_extents(const Reduce& reduce, const Extents& operand);

}  // namespace infer
