// Any bytes as a model: read, imported for the shapes that it declares, and put through the passes.

#include <algorithm>

#include "attempt.hpp"
#include "graph/error.hpp"
#include "importer/model.hpp"
#include "importer/staging.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

/// Runs the stages that the host evaluator can do quickly.
class HostStaging : public Staging {
 public:
  Tensor read(Value value, const std::vector<ValueId>& /*live*/) override {
    const Graph& graph = value.builder().graph();
    const auto is_small = [&](ValueId other) { return element_count(graph[other].shape) <= 1000; };
    if (!value.node().is_constant || !std::ranges::all_of(ancestors(graph, {value.id()}), is_small)) {
      throw ModelError("it needs a device");
    }
    return value.constant().value();
  }

  Extents read_sizes(Value value, const std::vector<ValueId>& live) override { return read(value, live).integers(); }

  std::vector<Value> compute(const std::vector<Value>& operands, const HostStep& step,
                             const std::vector<ValueId>& live) override {
    std::vector<Tensor> tensors;
    for (const Value& operand : operands) tensors.push_back(read(operand, live));
    std::vector<Value> results;
    for (const Tensor& result : step(tensors)) results.push_back(operands.at(0).builder().constant(result));
    return results;
  }

  bool should_unroll(Extent steps) const override { return steps <= 8; }

  std::optional<std::vector<Value>> repeat(const Repetition& /*repetition*/, int64_t /*most_rounds*/,
                                           const std::vector<ValueId>& /*live*/) override {
    return std::nullopt;
  }

  Extent reopened(Extent extent) override { return extent; }

  std::vector<Value> reopened(const std::vector<Value>& values, const std::vector<Value>& /*earlier*/,
                              const std::vector<ValueId>& /*live*/) override {
    return values;
  }
};

/// Wants channels innermost and in blocks, so that every pass has work.
class DemandingTarget : public Target {
 public:
  double launch_cost() const override { return 0; }
  Preference preference(const Graph& graph, ValueId product) const override {
    const Node& node = graph[product];
    const Layout layout = Layout::innermost(node.rank(), node.is<Conv>() ? 1 : node.rank() - 1);
    return {node.is<Conv>() ? std::optional(Storage{node.type, layout}) : std::nullopt, std::nullopt, layout, 64};
  }
  bool fuses(const Graph& /*graph*/, const Attention& /*attention*/) const override { return true; }
  Choice select(const Graph& /*graph*/, const Region& /*region*/) const override { return {}; }
};

void load(const std::filesystem::path& path) {
  const Model model(path);
  HostStaging staging;
  ImportRequest request{.staging = &staging, .most_nodes = 300};
  for (const PortDeclaration& port : model.inputs()) {
    if (port.has_default) continue;
    InputBinding& binding = request.inputs.emplace_back(InputBinding{.name = port.name});
    if (!port.shape) continue;
    for (const Dimension& dimension : *port.shape) binding.shape.push_back(dimension.extent.value_or(2));
  }
  run_passes(without_dead_nodes(model.import(request)), DemandingTarget(), {.precision = Precision::F16});
}

}  // namespace
}  // namespace infer

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  infer::attempt("model.onnx", {bytes, size}, infer::load);
  return 0;
}
