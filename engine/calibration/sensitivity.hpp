#pragma once

#include <optional>
#include <vector>

#include "engine/engine.hpp"
#include "passes/quantize.hpp"

namespace infer {

struct LayerCost {
  std::vector<Origin> nodes;
  /// Of the outputs, with this layer alone in int8. Each output counts alike, whatever its size.
  double signal_to_noise_db;
  /// Its part of the noise that all the layers make, in percent.
  double share;
};

/// The graph that the pass `quantize` gets for these inputs.
Graph unquantized_graph(const Model& model, const Device& device, const EngineOptions& options,
                        const NamedTensors& inputs);

/// Measures what each layer's quantization does to a model's outputs. One plan serves all the layers, so a batch takes
/// a run for each but is built once.
class Sensitivity {
 public:
  /// `options` have the ranges, at the precision f32.
  Sensitivity(Model model, Device device, EngineOptions options);

  /// A negative weight takes back part of an earlier batch.
  void add(const NamedTensors& inputs, double weight);
  /// The costliest comes first.
  std::vector<LayerCost> costs() const;

 private:
  /// Sums of squares, one for each output.
  using Energies = std::vector<double>;

  struct Build {
    NamedTensors inputs;
    std::vector<std::vector<Origin>> layers;
    Executable executable;
  };
  struct Layer {
    std::vector<Origin> nodes;
    Energies noise;
  };

  Build build_for(const NamedTensors& inputs) const;
  Layer& layer_of(const std::vector<Origin>& nodes);

  Model model_;
  Device device_;
  EngineOptions options_;
  std::optional<Build> build_;
  Energies signal_;
  std::vector<Layer> layers_;
};

}  // namespace infer
