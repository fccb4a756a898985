#include "importer/onnx_node.hpp"

#include <algorithm>

#include "graph/error.hpp"
#include "importer/format/element_types.hpp"
#include "importer/operator_table.hpp"
#include "importer/scope.hpp"

namespace infer {

Value as_tensor(const Item& item) {
  if (const auto* value = std::get_if<Value>(&item)) return *value;
  throw ModelError("it needs a tensor where it has {}", item.index() == 0 ? "nothing" : "a sequence");
}

const Sequence& as_sequence(const Item& item) {
  if (const auto* sequence = std::get_if<Sequence>(&item)) return *sequence;
  throw ModelError("it needs a sequence where it has {}", item.index() == 0 ? "nothing" : "a tensor");
}

std::vector<Value> tensors_in(const Item& item) {
  if (const auto* value = std::get_if<Value>(&item)) return {*value};
  return item.index() == 0 ? Sequence{} : as_sequence(item);
}

Builder& OnnxNode::builder() const { return scope_.builder(); }

const Item& OnnxNode::item(size_t which) const {
  if (!has_input(which)) throw ModelError("input {} is missing", which);
  return inputs_[which];
}

Value OnnxNode::input(size_t which, int rank) const {
  const Value value = input(which);
  if (value.rank() != rank)
    throw ModelError("input {} needs {} axes, but is {}", which, rank, to_string(value.shape()));
  return value;
}

std::optional<Value> OnnxNode::optional_input(size_t which) const {
  return has_input(which) ? std::optional(input(which)) : std::nullopt;
}

std::vector<Value> OnnxNode::inputs() const {
  std::vector<Value> values{input(0)};
  for (size_t which = 1; which < inputs_.size(); ++which) values.push_back(input(which));
  return values;
}

template <class Kind>
Kind OnnxNode::attribute(std::string_view name, std::optional<Kind> fallback) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) {
    if (!fallback) throw ModelError("the attribute {} is missing", name);
    return *fallback;
  }
  if (const auto* value = std::get_if<Kind>(&found->second)) return *value;
  throw ModelError("the attribute {} has the wrong type", name);
}

int64_t OnnxNode::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return attribute(name, fallback);
}

int64_t OnnxNode::count(std::string_view name, std::optional<int64_t> fallback) const {
  return bounded(integer(name, fallback), name, 1);
}

double OnnxNode::real(std::string_view name, std::optional<double> fallback) const { return attribute(name, fallback); }

std::string OnnxNode::text(std::string_view name, std::optional<std::string_view> fallback) const {
  return attribute(name, std::optional<std::string>(fallback));
}

std::string_view OnnxNode::choice(std::string_view name) const {
  const std::vector<std::string_view> choices = find_operator(definition_.type)->signature.choices(name);
  const std::string given = text(name, "");
  const auto found = std::ranges::find(choices, given);
  if (found != choices.end()) return *found;
  return choices.empty() ? std::string_view() : choices.front();
}

DataType OnnxNode::type(std::string_view name, std::optional<DataType> fallback) const {
  return fallback && integer(name, 0) == 0 ? *fallback : element_type(integer(name));
}

Tensor OnnxNode::tensor(std::string_view name) const { return attribute<Tensor>(name, std::nullopt); }

const GraphDefinition& OnnxNode::graph(std::string_view name) const {
  return *attribute<std::shared_ptr<const GraphDefinition>>(name, std::nullopt);
}

std::vector<int64_t> OnnxNode::integers(std::string_view name) const {
  return attribute(name, std::optional(std::vector<int64_t>{}));
}

std::vector<double> OnnxNode::reals(std::string_view name) const {
  return attribute(name, std::optional(std::vector<double>{}));
}

std::vector<std::string> OnnxNode::texts(std::string_view name) const {
  return attribute(name, std::optional(std::vector<std::string>{}));
}

Tensor OnnxNode::list(std::string_view stem) const {
  if (const std::optional<Tensor> found = optional_list(stem)) return *found;
  throw ModelError("the attribute {} is missing", stem);
}

int OnnxNode::axis(int rank, std::optional<int64_t> fallback) const {
  return resolve_axis(integer("axis", fallback), rank);
}

Tensor OnnxNode::read(Value value) const { return scope_.read(value); }

Value OnnxNode::single_number(size_t which) const {
  const Value value = input(which);
  if (value.size() != 1) throw ModelError("input {} must be one number, but is {}", which, to_string(value.shape()));
  return value;
}

int64_t OnnxNode::read_integer(size_t which, std::optional<int64_t> fallback) const {
  return fallback && !has_input(which) ? *fallback : to_integer(read(single_number(which)).at(0));
}

double OnnxNode::read_real(size_t which, std::optional<double> fallback) const {
  return fallback && !has_input(which) ? *fallback : to_double(read(single_number(which)).at(0));
}

std::vector<int64_t> OnnxNode::read_list(std::string_view name, size_t which) const {
  return has_input(which) ? read(input(which)).integers() : integers(name);
}

Extents OnnxNode::read_sizes(Value value) const { return scope_.read_sizes(value); }

Extent OnnxNode::read_size(size_t which, std::optional<Extent> fallback) const {
  return fallback && !has_input(which) ? *fallback : read_sizes(single_number(which))[0];
}

Extents OnnxNode::read_size_list(std::string_view name, size_t which) const {
  return has_input(which) ? read_sizes(input(which)) : Extents(integers(name));
}

Value OnnxNode::decode_image(Value bytes) const { return scope_.decode_image(bytes); }

std::vector<Value> OnnxNode::compute(const std::vector<Value>& operands, const HostStep& step) const {
  return scope_.compute(operands, step);
}

bool OnnxNode::should_unroll(Extent steps) const { return scope_.should_unroll(steps); }

std::optional<std::vector<Value>> OnnxNode::repeat(const Repetition& repetition) const {
  return scope_.repeat(repetition);
}

Extent OnnxNode::reopened(Extent extent) const { return scope_.reopened(extent); }

std::vector<Value> OnnxNode::reopened(const std::vector<Value>& values, const std::vector<Value>& earlier) const {
  return scope_.reopened(values, earlier);
}

int64_t OnnxNode::new_seed() const { return scope_.new_seed(); }

void OnnxNode::unroll(int64_t steps) const {
  constexpr int64_t kNodesInStep = 10;
  scope_.count_nodes(steps * kNodesInStep);
}

Items OnnxNode::lower_as(std::string_view type, Items inputs) const {
  return find_operator(type)->lower(OnnxNode(definition_, attributes_, std::move(inputs), scope_));
}

Items OnnxNode::run(std::string_view name, const Items& arguments) const {
  return scope_.run_subgraph(graph(name), arguments);
}

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw ModelError("there is no axis {} among {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int> resolved;
  for (const int64_t axis : axes) {
    const int place = resolve_axis(axis, rank);
    if (std::ranges::count(resolved, place) != 0) throw ModelError("axis {} is named twice", place);
    resolved.push_back(place);
  }
  return resolved;
}

Extent bounded(Extent number, std::string_view what, int64_t least) {
  constexpr int64_t kLargest = (int64_t{1} << 31) - 1;
  if (number < std::max(least, -kLargest) || number > kLargest) throw ModelError("{} cannot be {}", what, number);
  return number;
}

}  // namespace infer
