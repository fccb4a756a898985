// Inserts pairs of quantize and dequantize, in the form that quantized models import to. The graph still computes in
// floats; the passes that follow turn its products into those of bytes.

#include "passes/quantize.hpp"

#include <map>

#include "graph/builder/expressions.hpp"
#include "graph/builder/quantization.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/quantization/layer.hpp"
#include "passes/quantization/plan.hpp"
#include "passes/quantization/sources.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

using enum DataType;

/// Positive factors go before a max pooling and a ReLU, where they join the multiplier of the layer before.
Value stretched(Value value, Value factors) {
  if (max_pooled_from(value.builder().graph(), value.id())) {
    const Value taps = value.input(0);
    const Value result = with_input(value, 0, with_input(taps, 0, stretched(taps.input(0), factors)));
    result.builder().graph()[result.id()].name.clear();
    return result;
  }
  if (!value.node().is(Function::Maximum) || number_of(value.input(1)) != 0) return value * factors;
  value.builder().set_origins(value.node().origins);
  return maximum(value.input(0) * factors, 0);
}

class Quantizer {
 public:
  Quantizer(const Graph& graph, const PassOptions& options)
      : graph_(graph), plan_(plan_quantization(graph, options)), builder_(Graph{.origins = graph.origins}) {}

  /// Returns each switch's layer. Layers that would be merged then stay apart.
  std::vector<ValueId> add_switches() {
    plan_.merged.clear();
    std::vector<ValueId> layers;
    for (const auto& [layer, means] : plan_.layers) {
      switches_.emplace(layer, builder_.add(Input{}, {}, Bool, {}));
      layers.push_back(layer);
    }
    return layers;
  }

  Graph run() && {
    for (ValueId original = 0; original < graph_.size(); ++original) {
      Node node = graph_[original];
      for (ValueId& input : node.inputs) {
        input =
            (plan_.reads_floats[original] || !readings_.contains(input) ? floats_[input] : readings_.at(input)).id();
      }
      builder_.set_origins(node.origins);
      floats_.push_back(builder_.append(std::move(node)));
      copies_.push_back(floats_.back());
      if (plan_.merged.contains(original)) floats_.back() = named_like(original, merged_layers(original));
      if (plan_.layers.contains(original)) floats_.back() = named_like(original, layer(original));
      if (plan_.codings.contains(original)) code(original);
    }
    Graph& result = builder_.graph();
    for (const auto& [name, value] : graph_.inputs) result.inputs.push_back({name, floats_[value].id()});
    for (const auto& [layer, value] : switches_) result.inputs.push_back({"", value.id()});
    for (const auto& [name, value] : graph_.outputs) builder_.output(name, floats_[value]);
    return std::move(builder_).finish();
  }

 private:
  Value layer(ValueId original) const {
    const ValueId operand = graph_[original].inputs[0];
    const Value quantized = quantized_layer(floats_[original], dequantized_.at(operand),
                                            plan_.codings.at(operand).factors, plan_.layers.at(original));
    return switches_.empty() ? quantized : where(switches_.at(original), quantized, floats_[original]);
  }

  /// The second operand's bytes count as if they had the first one's scale, and factors that make up for it.
  Value merged_layers(ValueId sum) {
    const Branches& branches = plan_.merged.at(sum);
    const double scale = plan_.codings.at(graph_[branches[0].product].inputs[0]).scale;
    std::vector<Value> parts;
    std::vector<double> factors;
    std::vector<double> means;
    for (const Branch& one : branches) {
      const ValueId operand = graph_[one.product].inputs[0];
      const Coding& coding = plan_.codings.at(operand);
      const std::vector<double>& own_means = plan_.layers.at(one.product);
      parts.push_back(pixels_for(copies_[one.product], bytes_.at(operand)));
      for (int64_t channel = 0; channel < graph_[operand].shape[1]; ++channel) {
        factors.push_back((coding.factors.empty() ? 1 : coding.factors[channel]) * scale / coding.scale);
        means.push_back(own_means.empty() ? 0 : own_means[channel]);
      }
    }
    return merged_sum(copies_[sum], branches, copies_, [&](Value layer) {
      const Value operand = dequantize(concat(parts, 1), builder_.scalar(F32, scale), std::nullopt);
      return quantized_layer(layer, operand, factors, means);
    });
  }

  void code(ValueId original) {
    const Coding& coding = plan_.codings.at(original);
    const Value given = floats_[original];
    Value value = cast(given, F32);
    std::optional<Value> factors;
    if (!coding.factors.empty()) {
      factors = along_axis(builder_, coding.factors, 1, value.rank());
      value = stretched(value, *factors);
    }
    const Value scale = builder_.scalar(F32, coding.scale);
    const Value zero_point = builder_.scalar(coding.type, coding.zero_point);
    const Value bytes = quantize(value, scale, zero_point, coding.type);
    bytes_.emplace(original, bytes);

    // The rest is done by the kernels that read the bytes, not by the node that made them.
    builder_.set_origins({});
    value = dequantized_.emplace(original, dequantize(bytes, scale, zero_point)).first->second;
    value = named_like(original, cast(factors ? value / *factors : value, given.type()));
    readings_.emplace(original, switches_.empty() ? value : where(any_switch(coding.layers), value, given));
  }

  Value any_switch(const std::vector<ValueId>& layers) const {
    Value is_on = switches_.at(layers.front());
    for (const ValueId layer : std::span(layers).subspan(1)) is_on = map(Function::Or, {is_on, switches_.at(layer)});
    return is_on;
  }

  Value named_like(ValueId original, Value value) {
    builder_.graph()[value.id()].name = graph_[original].name;
    return value;
  }

  const Graph& graph_;
  QuantizationPlan plan_;
  Builder builder_;
  // By their places in the old graph.
  std::vector<Value> copies_;
  std::vector<Value> floats_;  ///< The same, but with layers quantized.
  std::map<ValueId, Value> bytes_;
  std::map<ValueId, Value> dequantized_;  ///< For layers, so with any factors.
  std::map<ValueId, Value> readings_;     ///< For other readers.
  std::map<ValueId, Value> switches_;
};

}  // namespace

Graph quantize(const Graph& graph, const PassOptions& options) {
  return options.precision == Precision::Int8 && options.ranges ? Quantizer(graph, options).run() : graph;
}

SwitchedGraph quantize_with_switches(const Graph& graph, const PassOptions& options) {
  Quantizer quantizer(graph, options);
  SwitchedGraph switched;
  for (const ValueId layer : quantizer.add_switches()) {
    std::vector<Origin>& origins = switched.layers.emplace_back();
    for (const int origin : graph[layer].origins) origins.push_back(graph.origins[origin]);
  }
  switched.graph = std::move(quantizer).run();
  return switched;
}

}  // namespace infer
