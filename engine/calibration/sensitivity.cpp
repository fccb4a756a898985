#include "engine/calibration/sensitivity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/checking/comparison.hpp"
#include "engine/files/words.hpp"

namespace infer {
namespace {

bool have_equal_shapes(const NamedTensor& first, const NamedTensor& second) {
  return first.name == second.name && first.tensor.type() == second.tensor.type() &&
         first.tensor.shape() == second.tensor.shape();
}

void add_to(std::vector<double>& sums, size_t which, double amount) {
  sums.resize(std::max(sums.size(), which + 1));
  sums[which] += amount;
}

}  // namespace

Graph unquantized_graph(const Model& model, const Device& device, const EngineOptions& options,
                        const NamedTensors& inputs) {
  return run_passes(Engine(model, device, options).import(inputs), Selector(device.info(), options.kernels),
                    {.disabled = options.passes.disabled, .stop_after = "quantize"});
}

Sensitivity::Sensitivity(Model model, Device device, EngineOptions options)
    : model_(std::move(model)), device_(std::move(device)), options_(std::move(options)) {}

Sensitivity::Build Sensitivity::build_for(const NamedTensors& inputs) const {
  SwitchedGraph switched =
      quantize_with_switches(unquantized_graph(model_, device_, options_, inputs), options_.passes);
  const Selector selector(device_.info(), options_.kernels);
  // An overflow would void the run.
  PassOptions passes = options_.passes;
  passes.avoids_halves = true;
  const Graph graph = run_passes(std::move(switched.graph), selector, passes);
  return {inputs, std::move(switched.layers), Executable(device_, selector, graph, options_.execution)};
}

Sensitivity::Layer& Sensitivity::layer_of(const std::vector<Origin>& nodes) {
  const auto known =
      std::ranges::find(layers_, names_of(nodes), [](const Layer& layer) { return names_of(layer.nodes); });
  return known != layers_.end() ? *known : layers_.emplace_back(Layer{nodes});
}

void Sensitivity::add(const NamedTensors& inputs, double weight) {
  if (!build_ || !std::ranges::equal(build_->inputs, inputs, have_equal_shapes)) {
    build_.reset();
    build_ = build_for(inputs);
  }
  const auto run_with = [&](std::optional<size_t> quantized) {
    std::vector<Tensor> tensors;
    for (const NamedTensor& input : inputs) tensors.push_back(input.tensor);
    for (size_t layer = 0; layer < build_->layers.size(); ++layer) {
      tensors.push_back(Tensor::scalar(DataType::Bool, int64_t{layer == quantized ? 1 : 0}));
    }
    return build_->executable.run(tensors);
  };
  const std::vector<Tensor> exact = run_with(std::nullopt);
  for (size_t which = 0; which < exact.size(); ++which)
    add_to(signal_, which, weight * energy_of(exact[which], exact[which]).signal);
  const Progress progress(options_.log);
  for (size_t layer = 0; layer < build_->layers.size(); ++layer) {
    progress.say(fmt::format("ranking layer {} of {}", layer + 1, build_->layers.size()));
    Energies& noise = layer_of(build_->layers[layer]).noise;
    for (size_t which = 0; const Tensor& output : run_with(layer)) {
      add_to(noise, which, weight * energy_of(output, exact[which]).noise);
      ++which;
    }
  }
}

std::vector<LayerCost> Sensitivity::costs() const {
  const auto outputs = std::max<double>(
      static_cast<double>(std::ranges::count_if(signal_, [](double energy) { return energy > 0; })), 1);
  std::vector<LayerCost> costs;
  double total = 0;
  for (const auto& [nodes, noise] : layers_) {
    double ratio = 0;
    for (size_t which = 0; which < noise.size(); ++which) {
      if (signal_[which] > 0) ratio += std::max(noise[which], 0.0) / signal_[which] / outputs;
    }
    costs.push_back({nodes, Energy{1, ratio}.signal_to_noise_db(), ratio});
    total += ratio;
  }
  for (LayerCost& cost : costs) cost.share *= total > 0 ? 100 / total : 0;
  std::ranges::stable_sort(costs, {}, &LayerCost::signal_to_noise_db);
  return costs;
}

}  // namespace infer
