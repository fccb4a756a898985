#include "graph/builder/builder.hpp"

#include <algorithm>
#include <utility>

#include "graph/analysis/contraction.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/analysis/open_extents.hpp"
#include "graph/analysis/verifier.hpp"

namespace infer {
namespace {

/// Covers shape arithmetic and per-channel parameters, but leaves weights to the device.
constexpr int64_t kMostFoldedElements = 8192;
/// Bounds the time and memory that one graph's folding takes. Shape arithmetic is too small to count, and always folds.
constexpr int64_t kMostFoldingSteps = int64_t{1} << 24;
constexpr int64_t kFreeFoldingSteps = 64;

/// Quantized weights stay bytes however few they are, so that their products can be found.
bool widens_weights(const Graph& graph, const Node& node) {
  return node.is(Function::Cast) && is_byte(graph[node.inputs[0]].type) &&
         std::ranges::count_if(node.shape, [](Extent extent) { return extent > 1; }) > 1;
}

bool is_foldable(const Graph& graph, const Node& node) {
  const auto is_small = [](const Node& other) { return element_count(other.shape) <= kMostFoldedElements; };
  return node.is_constant && !node.is<Constant>() && is_small(node) && !widens_weights(graph, node) &&
         std::ranges::all_of(node.inputs, [&](ValueId id) { return graph[id].is<Constant>() && is_small(graph[id]); });
}

}  // namespace

const Node& Value::node() const { return builder_->graph()[id_]; }

std::optional<Tensor> Value::constant() const {
  if (!node().is_constant) return std::nullopt;
  return evaluate_constant(builder_->graph(), id_);
}

std::optional<Extents> Value::sizes() const {
  const std::optional<SizeElements> elements = size_elements(builder_->graph(), id_, builder_->known_sizes_);
  return elements && elements->denominator == 1 ? std::optional(elements->numerators) : std::nullopt;
}

Value Builder::size(DataType type, Extent extent) {
  return extent.is_open() ? add(Iota{extent}, {}, type, {}) : scalar(type, int64_t{extent});
}

Value Builder::sizes(const Extents& extents) {
  if (!extents.is_open()) return constant(Tensor::of_integers({std::ssize(extents)}, extents));
  std::vector<Value> parts;
  for (const Extent extent : extents) parts.push_back(add(Iota{extent}, {}, DataType::I64, {1}));
  return parts.size() == 1 ? parts[0] : add(Concat{0}, parts, DataType::I64, {std::ssize(parts)});
}

Value Builder::input(std::string name, DataType type, Extents shape) {
  const Value value = add(Input{}, {}, type, std::move(shape));
  graph_[value.id()].name = name;
  graph_.inputs.push_back({std::move(name), value.id()});
  return value;
}

void Builder::output(std::string name, Value value) { graph_.outputs.push_back({std::move(name), value.id()}); }

Value Builder::constant(Tensor tensor) {
  const DataType type = tensor.type();
  Extents shape = tensor.shape();
  return add(Constant{std::move(tensor)}, {}, type, std::move(shape));
}

Value Builder::add(Operation operation, const std::vector<Value>& inputs, DataType type, Extents shape) {
  Node node{.operation = std::move(operation),
            .type = type,
            .shape = std::move(shape),
            .origins = origins_,
            .storage = {.type = type}};
  for (const Value& input : inputs) node.inputs.push_back(input.id());
  check_node(graph_, node);
  return append_folded(std::move(node));
}

Value Builder::append_folded(Node node) {
  const Value value = append(std::move(node));
  fold_if_cheap(value.id());
  follow_sizes(value.id());
  return value;
}

void Builder::follow_sizes(ValueId value) {
  Node& node = graph_[value];
  std::optional<SizeElements> elements = follow_size_arithmetic(graph_, node, known_sizes_);
  if (!elements) return;
  if (!elements->numerators.is_open()) {
    node.operation = Constant{elements->tensor(node.type, node.shape)};
    node.inputs.clear();
    node.is_constant = true;
    return;
  }
  // A kernel works that out for itself.
  if (elements->numerators.size() == 1 && elements->denominator == 1 && size_of(node.type) >= 4) {
    node.operation = Iota{elements->numerators[0]};
    node.inputs.clear();
  }
  known_sizes_.emplace(value, std::move(*elements));
}

void Builder::fold_if_cheap(ValueId value) {
  Node& node = graph_[value];
  if (!is_foldable(graph_, node)) return;
  int64_t steps = element_count(node.shape) * (node.is_product() ? Contraction(graph_, value).depth() : Extent(1));
  for (const ValueId input : node.inputs) steps = std::max<int64_t>(steps, element_count(graph_[input].shape));
  if (steps > kFreeFoldingSteps) {
    if (folding_steps_ + steps > kMostFoldingSteps) return;
    folding_steps_ += steps;
  }
  node.operation = Constant{evaluate_constant(graph_, value)};
  node.inputs.clear();
}

Value Builder::append(Node node) {
  node.is_constant = !node.is<Input>() && !has_open_extents(node) &&
                     std::ranges::all_of(node.inputs, [&](ValueId id) { return graph_[id].is_constant; });
  graph_.nodes.push_back(std::move(node));
  return {*this, graph_.size() - 1};
}

void Builder::begin_origin(Origin origin) {
  origins_ = {static_cast<int>(graph_.origins.size())};
  graph_.origins.push_back(std::move(origin));
}

Graph Builder::finish() && { return without_dead_nodes(std::move(graph_)); }

}  // namespace infer
