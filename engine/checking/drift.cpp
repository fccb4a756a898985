#include "engine/checking/drift.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "engine/node_patterns.hpp"
#include "gpu_backend/half_overflow.hpp"

namespace infer {
namespace {

constexpr int kMostRemedyRuns = 6;

/// Makes an output of each of the model's tensors. A name that repeats, as in a function's body, says too little.
Graph with_every_tensor_as_output(Graph graph) {
  std::map<std::string, int> counts;
  for (const Node& node : graph.nodes) ++counts[node.name];
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.name.empty() || counts[node.name] > 1 || node.is_constant || node.is<Input>()) continue;
    if (std::ranges::count(graph.outputs, node.name, &Port::name) == 0) graph.outputs.push_back({node.name, value});
  }
  return graph;
}

EngineOptions plain_options(const EngineOptions& options) {
  return {.passes = {.avoids_halves = true, .disabled = {"fold-scales", "fuse"}},
          .kernels = {.portable = true},
          .execution = {.share_launches = false},
          .normalization = options.normalization,
          .log = options.log};
}

Drift drift_of_outputs(const NamedTensors& actual, const NamedTensors& expected, const Tolerance& tolerance) {
  Drift drift;
  for (size_t which = 0; which < std::min(actual.size(), expected.size()); ++which) {
    drift.tensors.push_back(compare(actual[which], expected[which].tensor, tolerance));
  }
  return drift;
}

class Investigation {
 public:
  Investigation(const Device& device, const EngineOptions& options, const NamedTensors& inputs, Graph imported)
      : device_(device), options_(options), imported_(std::move(imported)) {
    for (const NamedTensor& input : inputs) inputs_.push_back(input.tensor);
    const EngineOptions plain = plain_options(options);
    const Selector selector(device.info(), plain.kernels);
    const Graph graph = run_passes(with_every_tensor_as_output(imported_), selector, plain.passes);
    for (const Tensor& output : Executable(device, selector, graph, plain.execution).run(inputs_)) {
      reference_.push_back({graph.outputs[reference_.size()].name, output});
    }
  }

  /// One optimised run, with these patterns added to those kept in f32.
  Drift run(const std::vector<std::string>& kept, const Tolerance& tolerance) const {
    PassOptions passes = options_.passes;
    passes.keep_float = [&](const Origin& node) {
      return matches_any(kept, node) || (options_.passes.keep_float && options_.passes.keep_float(node));
    };
    const Selector selector(device_.info(), options_.kernels);
    Graph graph = passes.ranges ? with_quantized_tensors_as_outputs(selector, passes) : imported_;
    graph = run_passes(std::move(graph), selector, passes);
    const std::vector<ValueId> sources = expose_stored_tensors(graph, selector);
    const std::vector<Tensor> outputs = Executable(device_, selector, graph, options_.execution).run(inputs_);

    Drift drift;
    std::map<std::string, size_t> seen;
    for (const auto& [source, which] : in_order(sources)) {
      const std::string& name = graph.outputs[which].name;
      const Tensor expected = tensors_named(reference_, name).at(seen[name]++);
      Comparison comparison = compare({name, outputs[which]}, expected, tolerance);
      if (!comparison.passes() && all_pass(drift.tensors)) drift.nodes = nodes_behind(graph, source);
      drift.tensors.push_back(std::move(comparison));
    }
    return drift;
  }

 private:
  /// Runs the passes up to `quantize`, and disables them for the rest. Later ones fold the scales away, after which no
  /// node says what the bytes stand for.
  Graph with_quantized_tensors_as_outputs(const Selector& selector, PassOptions& passes) const {
    passes.stop_after = "quantize";
    Graph graph = run_passes(imported_, selector, passes);
    for (const std::string_view name : pass_names()) {
      if (passes.disabled.emplace_back(name) == passes.stop_after) break;
    }
    passes.stop_after.clear();
    // A dequantized value repeats the name of its float.
    std::set<std::string> seen;
    for (ValueId value = 0; value < graph.size(); ++value) {
      const std::string& name = graph[value].name;
      const bool is_known = std::ranges::count(reference_, name, &NamedTensor::name) == 1;
      if (!seen.insert(name).second && is_known && std::ranges::count(graph.outputs, name, &Port::name) == 0) {
        graph.outputs.push_back({name, value});
      }
    }
    return graph;
  }

  /// Copies tensors out only after the passes, since an output is neither fused nor stored as others are.
  /// Returns the value that each output shows.
  std::vector<ValueId> expose_stored_tensors(Graph& graph, const Selector& selector) const {
    std::vector<ValueId> sources;
    for (const auto& [name, value] : graph.outputs) {
      sources.push_back(value);
      if (sources.size() <= imported_.outputs.size()) continue;
      // This one shows bytes.
      for (const ValueId input : region_of(graph, value).inputs) {
        if (!graph[input].is_constant) sources.back() = input;
      }
      graph[sources.back()].name = name;
    }
    for (const Region& region : regions_of(graph)) {
      const Node node = graph[region.root];
      if (node.is_constant || std::ranges::count(reference_, node.name, &NamedTensor::name) != 1) continue;
      if (std::ranges::count(graph.outputs, node.name, &Port::name) > 0) continue;
      const ValueId copy = graph.size();
      graph.nodes.push_back({.operation = Reorder{},
                             .inputs = {region.root},
                             .type = node.type,
                             .shape = node.shape,
                             .storage = {.type = node.type},
                             .is_stored = true});
      graph[copy].kernel = selector.select(graph, region_of(graph, copy)).kernel;
      graph.outputs.push_back({node.name, copy});
      sources.push_back(region.root);
    }
    return sources;
  }

  static std::multimap<ValueId, size_t> in_order(const std::vector<ValueId>& sources) {
    std::multimap<ValueId, size_t> order;
    for (const ValueId source : sources) order.emplace(source, order.size());
    return order;
  }

  /// The nodes on the way to a value from the stored tensors that have names.
  static std::vector<Origin> nodes_behind(const Graph& graph, ValueId root) {
    Region region{.root = root, .members = {root}};
    for (size_t next = 0; next < region.members.size(); ++next) {
      for (const ValueId input : graph[region.members[next]].inputs) {
        const Node& node = graph[input];
        const bool is_checked = node.is_stored && !node.name.empty() && !graph[region.members[next]].is<Reorder>();
        if (!node.is_constant && !is_checked && std::ranges::count(region.members, input) == 0) {
          region.members.push_back(input);
        }
      }
    }
    return origins_of(graph, region);
  }

  const Device& device_;
  const EngineOptions& options_;
  std::vector<Tensor> inputs_;
  Graph imported_;
  NamedTensors reference_;
};

/// Keeps the nodes of the first drifting tensor in f32, again and again, until none drifts.
std::vector<std::string> find_remedy(const Investigation& investigation, Drift drift, const Tolerance& tolerance) {
  std::vector<std::string> kept;
  for (int run = 0; run < kMostRemedyRuns; ++run) {
    const size_t known = kept.size();
    for (const Origin& node : drift.nodes) {
      if (!matches_any(kept, node)) kept.push_back(pattern_for(node));
    }
    if (kept.size() == known) break;
    drift = investigation.run(kept, tolerance);
    if (all_pass(drift.tensors)) return kept;
  }
  return {};
}

}  // namespace

Drift find_drift(const Model& model, const Device& device, const EngineOptions& options, const NamedTensors& inputs,
                 const Tolerance& tolerance) {
  Engine plain(model, device, plain_options(options));
  Graph imported = plain.import(inputs);
  if (imported.inputs.size() > inputs.size()) {
    options.log(Severity::Note, "the host computes a part of this model, so only its outputs are compared");
    return drift_of_outputs(Engine(model, device, options).run(inputs), plain.run(inputs), tolerance);
  }
  const Investigation investigation(device, options, inputs, std::move(imported));
  Drift drift;
  try {
    drift = investigation.run({}, tolerance);
  } catch (const HalfOverflow&) {
    if (options.passes.avoids_halves) throw;
    options.log(Severity::Note, "a value is too large for f16, so this input runs in floats");
    EngineOptions wide = options;
    wide.passes.avoids_halves = true;
    return find_drift(model, device, wide, inputs, tolerance);
  }
  if (options.passes.precision != Precision::F32) drift.remedy = find_remedy(investigation, drift, tolerance);
  return drift;
}

}  // namespace infer
