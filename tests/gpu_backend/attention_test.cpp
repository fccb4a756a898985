#include <gtest/gtest.h>

#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "harness.hpp"

namespace infer {
namespace {

Value linear(RandomGraph& random, Value rows, int64_t width) {
  return matmul(rows, random.weights({rows.extent(-1), width}, rows.extent(-1))) + random.constant({width}, 0.3);
}

Value layer_norm(RandomGraph& random, Value rows) {
  const Value centred = rows - mean(rows, {2}, true);
  return centred / sqrt(mean(centred * centred, {2}, true) + 1e-5) * random.constant({rows.extent(2)}, 2);
}

struct Sizes {
  int64_t batch;
  int64_t heads;
  int64_t tokens;
  int64_t features;
  bool is_masked;
};

/// A transformer's layer as PyTorch exports it: tokens first, and the scale split between queries and keys.
Graph encoder_layer(RandomGraph& random, const Sizes& sizes) {
  const int64_t width = sizes.heads * sizes.features;
  const Value input = random.input({sizes.batch, sizes.tokens, width});
  const Value all = linear(random, transpose(layer_norm(random, input), {1, 0, 2}), 3 * width);
  const auto part = [&](int64_t which, const std::vector<int>& order) {
    return transpose(
        reshape(slice(all, 2, which * width, width), {sizes.tokens, sizes.batch, sizes.heads, sizes.features}), order);
  };
  Value logits = matmul(part(0, {1, 2, 0, 3}) * 0.4, part(1, {1, 2, 3, 0}) * 0.4);
  if (sizes.is_masked)
    logits = logits + where(less(random.input({sizes.batch, 1, 1, sizes.tokens}), 0),
                            random.builder().scalar(DataType::F32, -3e38), 0);
  const Value heads = matmul(softmax(logits, {3}), part(2, {1, 2, 0, 3}));
  const Value joined =
      linear(random, reshape(transpose(heads, {2, 0, 1, 3}), {sizes.tokens * sizes.batch, width}), width);
  const Value mixed = transpose(reshape(joined, {sizes.tokens, sizes.batch, width}), {1, 0, 2}) + input;
  const Value hidden = linear(random, layer_norm(random, mixed), 72);
  return random.finish({mixed + linear(random, hidden * (map(Function::Erf, {hidden / 1.41421356}) + 1) * 0.5, width)});
}

class EncoderLayer : public testing::TestWithParam<Sizes> {};

TEST_P(EncoderLayer, AgreesWithTheHostInHalves) {
  RandomGraph random(5);
  const Graph graph = encoder_layer(random, GetParam());
  expect_close(run_on_device(graph, random.inputs(), {.precision = Precision::F16}), evaluate(graph, random.inputs()),
               Precision::F16);
}

INSTANTIATE_TEST_SUITE_P(OddSizes, EncoderLayer,
                         testing::Values(Sizes{3, 2, 21, 24, true}, Sizes{1, 1, 141, 64, false},
                                         Sizes{2, 2, 263, 8, true}));

}  // namespace
}  // namespace infer
