#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/builder/builder.hpp"
#include "importer/format/definitions.hpp"
#include "importer/staging.hpp"

namespace infer {

using Sequence = std::vector<Value>;
/// What a name in an ONNX graph holds: nothing (an empty optional, or an input left out), a tensor or a sequence.
using Item = std::variant<std::monostate, Value, Sequence>;
using Items = std::vector<Item>;

/// Each throws a ModelError if the item is of another kind.
Value as_tensor(const Item& item);
const Sequence& as_sequence(const Item& item);
std::vector<Value> tensors_in(const Item& item);

class Scope;

/// One of the model's nodes, as its operator sees it. Asking for what is missing, or is of another kind, is a
/// ModelError.
class OnnxNode {
 public:
  OnnxNode(const NodeDefinition& definition, const Attributes& attributes, Items inputs, Scope& scope)
      : definition_(definition), attributes_(attributes), inputs_(std::move(inputs)), scope_(scope) {}

  int64_t opset() const { return definition_.opset; }
  Builder& builder() const;
  size_t output_count() const { return definition_.outputs.size(); }
  bool has_output(size_t which) const { return which < output_count() && !definition_.outputs[which].empty(); }

  const Items& items() const { return inputs_; }
  const Item& item(size_t which) const;
  bool has_input(size_t which) const { return which < inputs_.size() && inputs_[which].index() != 0; }
  Value input(size_t which) const { return as_tensor(item(which)); }
  /// An input that must have this many axes.
  Value input(size_t which, int rank) const;
  std::optional<Value> optional_input(size_t which) const;
  /// All of them, and at least one.
  std::vector<Value> inputs() const;

  bool has(std::string_view attribute) const { return attributes_.contains(attribute); }
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  /// An integer that counts something, so is at least 1 and safe to multiply.
  int64_t count(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  /// A text that is one of the signature's choices, and is the first of them if it is missing.
  /// It is empty if the signature lacks the attribute.
  std::string_view choice(std::string_view name) const;
  DataType type(std::string_view name, std::optional<DataType> fallback = {}) const;
  Tensor tensor(std::string_view name) const;
  const GraphDefinition& graph(std::string_view name) const;
  // A missing list is empty.
  std::vector<int64_t> integers(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  /// See typed_list. Nothing for one that is missing or empty.
  std::optional<Tensor> optional_list(std::string_view stem) const { return typed_list(attributes_, stem); }
  Tensor list(std::string_view stem) const;
  /// The attribute "axis", counted from the front.
  int axis(int rank, std::optional<int64_t> fallback = {}) const;

  /// An input that must have one element.
  Value single_number(size_t which) const;
  /// The elements of a value that decides a shape or a branch.
  Tensor read(Value value) const;
  int64_t read_integer(size_t which, std::optional<int64_t> fallback = {}) const;
  double read_real(size_t which, std::optional<double> fallback = {}) const;
  /// A list that older opsets give as an attribute and newer ones as an input. Empty if it is neither.
  std::vector<int64_t> read_list(std::string_view name, size_t which) const;
  // The same for sizes and positions, which may be open. The others pin them.
  Extents read_sizes(Value value) const;
  Extent read_size(size_t which, std::optional<Extent> fallback = {}) const;
  Extents read_size_list(std::string_view name, size_t which) const;

  /// See ImportRequest.
  Value decode_image(Value bytes) const;

  // See Staging.
  std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step) const;
  bool should_unroll(Extent steps) const;
  std::optional<std::vector<Value>> repeat(const Repetition& repetition) const;
  Extent reopened(Extent extent) const;
  std::vector<Value> reopened(const std::vector<Value>& values, const std::vector<Value>& earlier) const;

  /// A different number each time, from which to draw random ones.
  int64_t new_seed() const;

  /// Announces that the operator is about to repeat its work this often. Throws a ModelError if that is too often.
  void unroll(int64_t steps) const;
  /// What another operator makes of these inputs, with this node's attributes.
  Items lower_as(std::string_view type, Items inputs) const;
  /// Imports the graph in an attribute, for these inputs.
  Items run(std::string_view name, const Items& arguments) const;

 private:
  template <class Kind>
  Kind attribute(std::string_view name, std::optional<Kind> fallback) const;

  const NodeDefinition& definition_;
  const Attributes& attributes_;
  Items inputs_;
  Scope& scope_;
};

/// An axis that may count from the end, counted from the front. Throws a ModelError if there is no such axis.
int resolve_axis(int64_t axis, int rank);
/// The same for several, which must differ.
std::vector<int> resolve_axes(const std::vector<int64_t>& axes, int rank);

/// `number`, which `what` names. Throws a ModelError if it is below `least`, or too large to compute extents from.
Extent bounded(Extent number, std::string_view what, int64_t least);

}  // namespace infer
