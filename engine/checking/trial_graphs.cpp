#include "engine/checking/trial_graphs.hpp"

#include <cmath>
#include <random>
#include <utility>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

class TrialMaker {
 public:
  explicit TrialMaker(Precision precision = Precision::F32) : has_bytes_(precision == Precision::Int8) {}

  Value input(const Shape& shape) {
    inputs_.push_back(numbers(shape, 1));
    return builder_.input("input", inputs_.back().type(), shape);
  }
  /// Their sums over `depth` steps are about as large as what they multiply.
  Value weights(const Shape& shape, int64_t depth) {
    return builder_.constant(numbers(shape, std::sqrt(3.0 / static_cast<double>(depth))));
  }

  Value convolved(Value x, int64_t outputs, int64_t groups = 1) {
    const int64_t channels = x.extent(1) / groups;
    return as_operand(
        conv(x, weights({outputs, channels, 3, 3}, channels * 9), {.pads = {1, 1}, .groups = groups}, {1, 1}),
        channels * 9);
  }
  Value linear(Value x, int64_t columns) {
    const int64_t depth = x.extent(-1);
    return as_operand(matmul(x, weights({depth, columns}, depth)), depth);
  }

  Trial finish(Value result) {
    builder_.output("output", result);
    return {std::move(builder_).finish(), std::move(inputs_)};
  }

 private:
  Tensor numbers(const Shape& shape, double scale) {
    std::uniform_real_distribution<double> spread(-1, 1);
    return Tensor::generate(has_bytes_ ? DataType::I8 : DataType::F32, shape, [&](int64_t) {
      return has_bytes_ ? std::round(spread(random_) * 100) : spread(random_) * scale;
    });
  }

  /// Sums of bytes become bytes again. The scale is a power of two, so every device rounds them alike.
  Value as_operand(Value sums, int64_t depth) const {
    // Without an offset, a wrong sign in one layer would undo that in the next.
    if (!has_bytes_) return sums + 0.25;
    const double scale = std::exp2(-std::round(std::log2(std::sqrt(static_cast<double>(depth)) * 100)));
    return sums.builder().add(Map{Function::Quantize}, {cast(sums, DataType::F32) * scale}, DataType::I8, sums.shape());
  }

  bool has_bytes_;
  std::mt19937 random_{1};
  Builder builder_;
  std::vector<Tensor> inputs_;
};

Value convolutions(TrialMaker& maker) { return maker.convolved(maker.convolved(maker.input({2, 20, 5, 12}), 16), 9); }
Value depthwise(TrialMaker& maker) {
  return maker.convolved(maker.convolved(maker.convolved(maker.input({1, 8, 9, 12}), 32), 32, 32), 8);
}
Value layers(TrialMaker& maker) { return maker.linear(maker.linear(maker.input({70, 40}), 80), 24); }
Value one_row(TrialMaker& maker) { return maker.linear(maker.input({1, 520}), 72); }
Value rows(TrialMaker& maker) { return maker.linear(softmax(maker.input({9, 200}) * 3, {1}), 8); }
Value transposition(TrialMaker& maker) { return transpose(maker.input({40, 72}), {1, 0}); }

Value attention(TrialMaker& maker) {
  const Value x = maker.input({1, 137, 8});
  const Value queries = maker.linear(x, 16);
  const Value scores = matmul(queries, transpose(maker.linear(x, 16), {0, 2, 1}));
  return maker.linear(matmul(softmax(scores, {2}), maker.linear(x, 16)), 8);
}

Value one_query(TrialMaker& maker) {
  const Value scores = matmul(maker.input({2, 1, 16}), transpose(maker.input({2, 600, 16}), {0, 2, 1}));
  return maker.linear(matmul(softmax(scores * 3, {2}), maker.input({2, 600, 24})), 8);
}

Value recurrence(TrialMaker& maker) {
  const Value given = maker.input({5, 3, 1, 96});
  const Value lengths = broadcast(given.builder().scalar(DataType::I64, int64_t{5}), {3});
  const Value all = given.builder().add(
      Recurrence{4},
      {given, maker.weights({1, 24, 96}, 24), maker.weights({2, 3, 1, 24}, 3), maker.weights({1, 24}, 3), lengths},
      DataType::F32, {7, 3, 1, 24});
  return maker.linear(all, 8);
}

Value group_norm(TrialMaker& maker) {
  const Value x = maker.input({1, 16, 30, 30});
  const Value groups = reshape(x, {1, 4, 3600});
  const Value centred = groups - mean(groups, {2}, true);
  return reshape(centred / sqrt(mean(centred * centred, {2}, true)), x.shape());
}

}  // namespace

Trial side_by_side(std::span<const Trial* const> trials) {
  Builder builder;
  std::vector<Tensor> inputs;
  for (const Trial* trial : trials) {
    const ValueId first = builder.graph().size();
    for (Node node : trial->graph.nodes) {
      for (ValueId& input : node.inputs) input += first;
      builder.append(std::move(node));
    }
    for (const auto& [name, value] : trial->graph.inputs) builder.graph().inputs.push_back({name, first + value});
    builder.output("output", {builder, first + trial->graph.outputs.at(0).value});
    inputs.insert(inputs.end(), trial->inputs.begin(), trial->inputs.end());
  }
  return {std::move(builder).finish(), std::move(inputs)};
}

std::vector<Trial> small_trials(Precision precision) {
  std::vector makers{convolutions, layers, depthwise, one_row};
  if (precision != Precision::Int8)
    makers.insert(makers.end(), {rows, transposition, attention, one_query, recurrence, group_norm});
  std::vector<Trial> trials;
  for (const auto make : makers) {
    TrialMaker maker(precision);
    trials.push_back(maker.finish(make(maker)));
  }
  return trials;
}

Trial square_product(int64_t side, Precision precision) {
  TrialMaker maker(precision);
  // With the slice, the product's result is no output, and so is stored as any other layer's.
  return maker.finish(slice(maker.linear(maker.input({side, side}), side), 0, side - 1, 1));
}

Trial large_map(int64_t elements) {
  TrialMaker maker;
  return maker.finish(-maker.input({elements}));
}

}  // namespace infer
