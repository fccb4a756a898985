#include <gtest/gtest.h>

#include "graph/analysis/evaluator.hpp"
#include "networks.hpp"

namespace infer {
namespace {

class EncoderLayer : public testing::TestWithParam<EncoderSizes> {};

TEST_P(EncoderLayer, AgreesWithTheHostInHalves) {
  RandomGraph random(5);
  const Graph graph = encoder_layer(random, GetParam());
  expect_close(run_on_device(graph, random.inputs(), {.precision = Precision::F16}), evaluate(graph, random.inputs()),
               Precision::F16);
}

INSTANTIATE_TEST_SUITE_P(OddSizes, EncoderLayer,
                         testing::Values(EncoderSizes{3, 2, 21, 24, true}, EncoderSizes{1, 1, 141, 64, false},
                                         EncoderSizes{2, 2, 263, 8, true}));

}  // namespace
}  // namespace infer
