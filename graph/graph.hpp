#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/index/layout.hpp"
#include "graph/operation.hpp"

namespace infer {

/// A value is named by the place in the graph of the node that computes it.
using ValueId = int;

/// The narrowest form that f32 values may take. Of a graph's nodes only the products of bytes are Int8, and where that
/// is asked for, the others are F16.
enum class Precision { F32, TF32, F16, Int8 };

/// How a value lies in memory. The type may be narrower than the value's own.
struct Storage {
  DataType type;
  Layout layout;
  /// For a part of an assembled value: each element's offset in the memory of that, by `coordinates_of` the part's
  /// shape. The layout then only gives the order in which elements are best visited.
  std::optional<Index> place;

  bool operator==(const Storage&) const = default;
};

/// One of the model's own nodes, by which errors, profiles and pictures speak of ours.
struct Origin {
  std::string name;
  std::string operator_type;
};

/// One operation and its single result.
struct Node {
  Operation operation;
  std::vector<ValueId> inputs;
  DataType type;
  Extents shape;
  bool is_constant = false;  ///< It depends on no input and no symbol, so it is computed once, at load.

  std::string name;          ///< The model's name for the tensor that this value equals, if any.
  std::vector<int> origins;  ///< Ascending places in Graph::origins.

  // What the passes decide.
  Precision precision = Precision::F32;  ///< For a product's factors. Sums and maps are never narrower than f32.
  Storage storage;
  bool is_stored = false;  ///< It is written to memory. Any other value is computed inside each kernel that reads it.
  /// It is stored, but needs no kernel: the stored values that it is made of have their places in its memory.
  bool is_assembled = false;
  /// Unless it is 0, the value's kernel also keeps two floats for each so many columns of a row, behind the value.
  /// Those of a row add up to its sum, and to the sum of its squares.
  int64_t moment_columns = 0;
  std::string kernel;  ///< The kernel configuration that computes a stored value.

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&operation);
  }
  template <class Kind>
  bool is() const {
    return std::holds_alternative<Kind>(operation);
  }
  bool is(Function function) const { return is<Map>() && as<Map>()->function == function; }
  bool is_product() const { return is<Conv>() || is<MatMul>(); }
  /// Whether it is a constant of one element, which kernels hold as a literal.
  bool is_literal() const { return is<Constant>() && element_count(shape) == 1; }

  int rank() const { return static_cast<int>(shape.size()); }
  Extent stored_bytes() const {
    const Extent elements = storage.layout.size(shape);
    return elements * size_of(storage.type) + (moment_columns != 0 ? elements / moment_columns * 8 : Extent());
  }
  /// Where the element at a position is stored.
  Index offset(const Coordinates& position) const {
    return storage.place ? storage.place->substitute(position) : storage.layout.offset(shape, position);
  }
};

/// A named input or output.
struct Port {
  std::string name;
  ValueId value;
};

/// A computation, whose extents may be open. Every node comes after its inputs.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Origin> origins;

  ValueId size() const { return static_cast<ValueId>(nodes.size()); }
  const Node& operator[](ValueId value) const { return nodes[value]; }
  Node& operator[](ValueId value) { return nodes[value]; }
};

/// Who needs each value.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  /// Ascending, each reader once.
  const std::vector<ValueId>& readers(ValueId value) const { return readers_[value]; }
  bool is_output(ValueId value) const { return is_output_[value]; }
  /// Whether one node, and nothing else, needs the value.
  bool is_single(ValueId value) const { return readers_[value].size() == 1 && !is_output_[value]; }

 private:
  std::vector<std::vector<ValueId>> readers_;
  std::vector<bool> is_output_;
};

/// `value` and all that it depends on, ascending.
std::vector<ValueId> ancestors(const Graph& graph, std::vector<ValueId> values);

/// The MatMuls with the same left operand as this product, itself included if it is one.
std::vector<ValueId> products_of_same_rows(const Graph& graph, ValueId product);

/// For each value, the most products on a path to it, itself included.
std::vector<int> product_depths(const Graph& graph);

/// For each value, the one in whose memory it lies: itself, or the outermost one that it is a part of.
std::vector<ValueId> hosts_of(const Graph& graph);

/// Drops the nodes that no output needs. Inputs stay.
Graph without_dead_nodes(Graph graph);

/// The union of two ascending lists of origins.
std::vector<int> merge_origins(const std::vector<int>& first, const std::vector<int>& second);

}  // namespace infer
