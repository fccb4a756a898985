#pragma once

#include <gmock/gmock.h>

#include <cmath>

#include "graph/analysis/contraction.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "passes/pipeline.hpp"

namespace infer {

/// Wants channels innermost and in blocks of 64, as tensor cores do, and 24 channels summed in three parts.
class PretendTarget : public Target {
 public:
  double launch_cost() const override { return 0; }
  Preference preference(const Graph& graph, ValueId product) const override {
    const Node& node = graph[product];
    const Layout layout = Layout::innermost(node.rank(), node.is<Conv>() ? 1 : node.rank() - 1);
    const Contraction problem(graph, product);
    return {Storage{graph[node.inputs[0]].type, layout}, std::nullopt, layout, 64,
            problem.channels() == 24 && problem.batches() == 1 ? 3 : 1};
  }
  bool fuses(const Graph& /*graph*/, const Attention& /*attention*/) const override { return true; }
  Choice select(const Graph& graph, const Region& region) const override {
    if (region.products.size() != 1 || !graph[region.products[0]].is<Conv>()) return {};
    return {"conv", Storage{graph[graph[region.products[0]].inputs[1]].type, Layout::innermost(4, 0)}};
  }
};

class Passes : public testing::Test {
 protected:
  Value input(const Shape& shape) {
    inputs_.push_back(data(shape));
    return builder_.input("input" + std::to_string(inputs_.size()), DataType::F32, shape);
  }
  Value constant(const Shape& shape) { return builder_.constant(data(shape)); }
  Value pointwise(Value x) { return conv(x, constant({8, x.extent(1), 1, 1}), {}); }
  static Value standardized(Value x, const std::vector<int>& axes) {
    const Value centred = x - mean(x, axes, true);
    return centred / sqrt(mean(centred * centred, axes, true) + 1e-5);
  }
  void begin_node(const std::string& name) { builder_.begin_origin({name, "Any"}); }

  /// Runs the passes, which must keep the outputs' values.
  Graph optimized(const std::vector<Value>& outputs, const PassOptions& options = {},
                  const Target& target = PretendTarget()) {
    for (const Value& output : outputs) builder_.output("output" + std::to_string(output.id()), output);
    const Graph before = std::move(builder_).finish();
    Graph after = run_passes(before, target, options);
    const std::vector<Tensor> results = evaluate(after, inputs_);
    for (size_t which = 0; const Tensor& expected : evaluate(before, inputs_)) {
      EXPECT_THAT(results[which++].doubles(), testing::Pointwise(testing::DoubleNear(1e-4), expected.doubles()));
    }
    return after;
  }

  /// What each kernel of an inference computes.
  static std::vector<std::string> kernels(const Graph& graph) {
    std::vector<std::string> texts;
    for (const Region& region : regions_of(graph)) {
      if (graph[region.root].is_constant) continue;
      std::string& text = texts.emplace_back();
      for (const ValueId member : region.members) {
        if (!graph[member].is_constant) text += (text.empty() ? "" : " ") + name_of(graph[member].operation);
      }
    }
    return texts;
  }

 private:
  Tensor data(const Shape& shape) {
    return Tensor::generate(DataType::F32, shape, [&](int64_t) { return std::sin(++count_ * 12.9898); });
  }

  Builder builder_;
  std::vector<Tensor> inputs_;
  double count_ = 0;
};

}  // namespace infer
