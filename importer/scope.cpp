#include "importer/scope.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "graph/builder/expressions.hpp"
#include "graph/error.hpp"
#include "importer/operator_table.hpp"

namespace infer {
namespace {

constexpr int kDeepestNesting = 64;
constexpr int64_t kMostReadElements = 1 << 20;

/// Makes every float narrower than f32 an f32, and gives the type of the first float if it was one of them.
std::optional<DataType> widen(Items& items) {
  std::optional<DataType> first;
  for (Item& item : items) {
    auto* value = std::get_if<Value>(&item);
    if (value == nullptr || !is_float(value->type())) continue;
    first = first.value_or(value->type());
    if (size_of(value->type()) < size_of(DataType::F32)) *value = cast(*value, DataType::F32);
  }
  return first && size_of(*first) < size_of(DataType::F32) ? first : std::nullopt;
}

void narrow(Items& items, DataType type) {
  for (Item& item : items) {
    auto* value = std::get_if<Value>(&item);
    if (value == nullptr || value->type() != DataType::F32) continue;
    *value = value->builder().add(Map{Function::Cast, type == DataType::F16}, {*value}, type, value->shape());
  }
}

}  // namespace

void Scope::define(const std::string& name, Item item) {
  const auto* value = std::get_if<Value>(&item);
  if (value != nullptr && depth_ == 0 && import_.request.observe) import_.request.observe(name, *value);
  items_.insert_or_assign(name, std::move(item));
}

const Item* Scope::find(const std::string& name) const {
  if (const auto found = items_.find(name); found != items_.end()) return &found->second;
  return outer_ != nullptr ? outer_->find(name) : nullptr;
}

const Item& Scope::look_up(const std::string& name) const {
  if (const Item* item = find(name)) return *item;
  throw ModelError("nothing defines the tensor \"{}\"", name);
}

void Scope::count_nodes(int64_t count) const {
  import_.nodes += count;
  if (import_.nodes > import_.request.most_nodes) {
    throw ModelError(
        "with its loops and functions unrolled, the model has more than {} nodes. Raise `max_nodes` to go on",
        import_.request.most_nodes);
  }
}

Staging& Scope::staging() const {
  if (import_.request.staging == nullptr) throw ModelError("it depends on the values of an input, which are not known");
  return *import_.request.staging;
}

std::vector<ValueId> Scope::live_values() const {
  std::vector<ValueId> live = parent_ != nullptr ? parent_->live_values() : std::vector<ValueId>{};
  const auto add = [&](const std::string& name) {
    if (const Item* item = find(name)) {
      for (const Value& value : tensors_in(*item)) live.push_back(value.id());
    }
  };
  for (const NodeDefinition& node : std::span(graph_->nodes).subspan(current_))
    std::ranges::for_each(node.needs(), add);
  for (const PortDeclaration& output : graph_->outputs) add(output.name);
  return live;
}

Tensor Scope::read(Value value) const {
  if (const auto* constant = value.node().as<Constant>()) return constant->tensor;
  if (const std::optional<Extents> sizes = value.sizes()) {
    return Tensor::of_integers(value.shape(), *sizes).converted(value.type());
  }
  if (value.size() > kMostReadElements)
    throw ModelError("{} is too large for a list of parameters", to_string(value.shape()));
  if (value.size() == 0) return Tensor::from_bytes(value.type(), value.shape(), {});
  if (!import_.reads.contains(value.id())) import_.reads.emplace(value.id(), staging().read(value, live_values()));
  return import_.reads.at(value.id());
}

Extents Scope::read_sizes(Value value) const {
  if (const std::optional<Extents> sizes = value.sizes()) return *sizes;
  const bool is_list = value.size() > 0 && value.size() <= 2 * kMostTensorAxes;
  if (value.node().is_constant || !is_list || import_.reads.contains(value.id())) return read(value).integers();
  if (!import_.size_reads.contains(value.id())) {
    import_.size_reads.emplace(value.id(), staging().read_sizes(value, live_values()));
  }
  return import_.size_reads.at(value.id());
}

Value Scope::decode_image(Value bytes) const {
  if (!import_.request.decode_image) throw ModelError("this import has no codecs for images");
  return compute({bytes}, import_.request.decode_image).at(0);
}

std::vector<Value> Scope::compute(const std::vector<Value>& operands, const HostStep& step) const {
  return staging().compute(operands, step, live_values());
}

bool Scope::should_unroll(Extent steps) const {
  return import_.request.staging == nullptr || staging().should_unroll(steps);
}

std::optional<std::vector<Value>> Scope::repeat(const Repetition& repetition) const {
  Repetition checked = repetition;
  checked.round = [&](const std::vector<Value>& state) {
    const int64_t seeds = import_.seeds;
    std::vector<Value> results = repetition.round(state);
    if (std::exchange(import_.seeds, seeds) != seeds) throw ModelError("every round would draw the same numbers");
    return results;
  };
  return staging().repeat(checked, import_.request.most_nodes, live_values());
}

Scope Scope::nested(const Scope* outer, const Attributes* caller_attributes) const {
  if (depth_ == kDeepestNesting) throw ModelError("graphs and functions nest more than {} deep", kDeepestNesting);
  Scope scope(import_);
  scope.parent_ = this;
  scope.outer_ = outer;
  scope.caller_attributes_ = caller_attributes;
  scope.depth_ = depth_ + 1;
  return scope;
}

Items Scope::run_subgraph(const GraphDefinition& graph, const Items& arguments) const {
  const auto required = std::ranges::count(graph.inputs, false, &PortDeclaration::has_default);
  if (arguments.size() < required || arguments.size() > graph.inputs.size()) {
    throw ModelError("its graph takes {} inputs, but gets {}", required, arguments.size());
  }
  count_nodes(1);
  Scope scope = nested(this, caller_attributes_);
  for (size_t which = 0; which < arguments.size(); ++which) scope.define(graph.inputs[which].name, arguments[which]);
  return scope.run(graph);
}

Items Scope::call(const FunctionDefinition& function, Attributes attributes, const Items& arguments) const {
  attributes.insert(function.defaults.begin(), function.defaults.end());
  Scope scope = nested(nullptr, &attributes);
  for (size_t which = 0; which < function.body.inputs.size(); ++which) {
    scope.define(function.body.inputs[which].name, which < arguments.size() ? arguments[which] : Item{});
  }
  return scope.run(function.body);
}

Attributes Scope::attributes_of(const NodeDefinition& node) const {
  Attributes attributes;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* reference = std::get_if<AttributeReference>(&attribute);
    if (reference == nullptr) {
      attributes.emplace(name, attribute);
    } else if (caller_attributes_ != nullptr && caller_attributes_->contains(reference->name)) {
      attributes.emplace(name, caller_attributes_->at(reference->name));
    }
  }
  return attributes;
}

void Scope::lower(const NodeDefinition& node) {
  count_nodes(1);
  Items inputs;
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Item{} : look_up(name));
  const Attributes attributes = attributes_of(node);
  builder().begin_origin({node.name, node.type});

  Items results;
  if (const FunctionDefinition* function = import_.model.function_of(node)) {
    results = call(*function, attributes, inputs);
  } else {
    const Operator& row = *find_operator(node.type);
    // Only here are the attributes known that a function takes from its caller.
    if (caller_attributes_ != nullptr) {
      const Review found = review(node, attributes, row.signature);
      if (!found.objections.empty()) throw ModelError("{}", found.objections.front());
    }
    const std::optional<DataType> declared = row.arithmetic == Arithmetic::Widened ? widen(inputs) : std::nullopt;
    results = row.lower(OnnxNode(node, attributes, std::move(inputs), *this));
    if (declared) narrow(results, *declared);
  }

  for (size_t which = 0; which < node.outputs.size(); ++which) {
    const std::string& name = node.outputs[which];
    if (name.empty()) continue;
    if (which >= results.size()) throw ModelError("it gives {} outputs, not {}", results.size(), node.outputs.size());
    // Names in subgraphs and functions are not unique.
    if (const auto* value = std::get_if<Value>(&results[which]);
        value != nullptr && depth_ == 0 && value->node().name.empty()) {
      builder().graph()[value->id()].name = name;
    }
    define(name, std::move(results[which]));
  }
}

Items Scope::run(const GraphDefinition& graph) {
  for (const auto& [name, tensor] : graph.initializers) {
    if (items_.contains(name)) continue;
    const Value value = builder().constant(tensor);
    if (depth_ == 0) builder().graph()[value.id()].name = name;
    define(name, value);
  }
  graph_ = &graph;
  for (current_ = 0; current_ < graph.nodes.size(); ++current_) {
    const NodeDefinition& node = graph.nodes[current_];
    try {
      lower(node);
    } catch (const ModelError& error) {
      throw ModelError("node \"{}\" ({}): {}", node.name, node.type, error.what());
    } catch (const std::out_of_range&) {
      throw ModelError("node \"{}\" ({}): an input has too few axes, or a list too few entries", node.name, node.type);
    }
  }
  Items outputs;
  for (const PortDeclaration& output : graph.outputs) outputs.push_back(look_up(output.name));
  return outputs;
}

}  // namespace infer
