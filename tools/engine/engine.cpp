#include "tools/engine/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace infer {
namespace {

constexpr size_t kMostPlans = 4;

/// All that a plan depends on.
std::string signature_of(const NamedTensors& inputs) {
  std::string signature;
  for (const auto& [name, tensor] : inputs) {
    signature += fmt::format("{} {} {}\n", name, name_of(tensor.type()), to_string(tensor.shape()));
  }
  return signature;
}

}  // namespace

Engine::Engine(Model model, Device device, EngineOptions options)
    : model_(std::move(model)),
      device_(std::move(device)),
      options_(std::move(options)),
      selector_(device_.info(), options_.kernels) {}

NamedTensors Engine::run(const NamedTensors& inputs) {
  auto& [graph, executable] = plan(inputs);
  return named_outputs(graph, executable.run(without_names(inputs)));
}

Engine::Plan& Engine::plan(const NamedTensors& inputs) {
  std::string signature = signature_of(inputs);
  if (const auto known = std::ranges::find(plans_, signature, &Entry::signature); known != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, known);
  } else {
    if (plans_.size() == kMostPlans) plans_.pop_back();
    Graph graph = optimize(import(inputs));
    Executable executable(device_, selector_, graph, options_.execution);
    plans_.push_front({std::move(signature), {std::move(graph), std::move(executable)}});
  }
  return plans_.front().plan;
}

Graph Engine::import(const NamedTensors& inputs) const {
  ImportRequest request{.outputs = options_.outputs};
  for (const auto& [name, tensor] : inputs) request.inputs.push_back({.name = name, .shape = tensor.shape()});
  return model_.import(request);
}

Graph Engine::optimize(Graph graph) const { return run_passes(std::move(graph), selector_, options_.passes); }

std::vector<Tensor> without_names(const NamedTensors& tensors) {
  std::vector<Tensor> result;
  result.reserve(tensors.size());
  for (const NamedTensor& named : tensors) result.push_back(named.tensor);
  return result;
}

NamedTensors named_outputs(const Graph& graph, const std::vector<Tensor>& outputs) {
  NamedTensors result;
  for (size_t which = 0; const Port& port : graph.outputs) result.push_back({port.name, outputs[which++]});
  return result;
}

}  // namespace infer
