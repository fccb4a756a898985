#include "engine/engine.hpp"

#include <algorithm>
#include <utility>

namespace infer {

Engine::Engine(Model model, Device device, EngineOptions options)
    : model_(std::move(model)),
      device_(std::move(device)),
      options_(std::move(options)),
      selector_(device_.info(), options_.kernels),
      stages_(device_.info().memory_bytes / 8) {}

auto Engine::avoiding_failed_kernels(const auto& action) {
  // Each round rules out a kernel that the device refused, and there are only so many.
  while (true) {
    try {
      return action();
    } catch (const KernelFailure& failure) {
      if (!selector_.avoid(failure)) throw;
      const std::string_view message = failure.what();
      options_.log(Severity::Warning, fmt::format("{}; trying another", message.substr(0, message.find(":\n"))));
      stages_.clear();
    }
  }
}

NamedTensors Engine::run(const NamedTensors& inputs) {
  return avoiding_failed_kernels([&] { return stages_.run(inputs, recipe_for(inputs)); });
}

Graph Engine::import(const NamedTensors& inputs) {
  return avoiding_failed_kernels([&] { return stages_.whole_graph(inputs, recipe_for(inputs)); });
}

Stages::Recipe Engine::recipe_for(const NamedTensors& inputs) {
  return {.import = [this, &inputs](Staging& staging) { return import(inputs, staging); },
          .compile =
              [this](const Graph& graph, bool sizes_vary) {
                return compile(graph, sizes_vary ? selector_.for_varying_sizes() : selector_);
              }};
}

Graph Engine::import(const NamedTensors& inputs, Staging& staging) const {
  const std::vector<PortDeclaration> ports = model_.inputs();
  const auto declared_type = [&](const NamedTensor& input) {
    const auto port = std::ranges::find(ports, input.name, &PortDeclaration::name);
    return port == ports.end() ? input.tensor.type() : port->type;
  };
  const auto is_pixels = [&](const NamedTensor& input) { return input.tensor.type() != declared_type(input); };
  const bool takes_first = !options_.normalization.is_empty() && std::ranges::none_of(inputs, is_pixels);

  ImportRequest request{.outputs = options_.outputs,
                        .staging = &staging,
                        .decode_image = options_.decode_image,
                        .most_nodes = options_.most_nodes};
  request.observe = options_.observe;
  for (const NamedTensor& input : inputs) {
    request.inputs.push_back({.name = input.name, .shape = input.tensor.shape(), .type = input.tensor.type()});
    const bool is_normalized = takes_first ? &input == inputs.data() : is_pixels(input);
    if (!is_normalized) continue;
    request.inputs.back().prepare = [&](Value given) {
      // The model's name belongs to the tensor that the model sees.
      given.builder().graph()[given.id()].name.clear();
      return normalized(given, declared_type(input), options_.normalization);
    };
  }
  return model_.import(request);
}

Plan Engine::compile(const Graph& graph, const Selector& selector) const {
  Graph optimized = run_passes(graph, selector, options_.passes);
  Executable executable(device_, selector, optimized, options_.execution, shared_);
  return {std::move(optimized), std::move(executable)};
}

}  // namespace infer
