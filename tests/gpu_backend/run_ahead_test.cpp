#include <gmock/gmock.h>

#include "gpu_backend/tokens/token_kernels.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "harness.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

using testing::ElementsAre;

/// Two items, whose next token is their token plus their length, and whose new row is their token.
class RunAhead : public testing::Test {
 protected:
  static constexpr int64_t kVocabulary = 40;

  std::vector<std::vector<int64_t>> steps(int64_t count) {
    const Value tokens = random_.input(Tensor::of_integers({2, 1}, {3, 1}).converted(DataType::I32));
    const Value lengths = random_.input(Tensor::of_integers({2, 1}, {2, 0}));
    const Value numbers = iota(random_.builder(), {kVocabulary}, Index::variable(0, kVocabulary));
    // As an index, a token past the vocabulary is a fault.
    const Value next = gather(numbers, {2, 1}, {std::nullopt}, {cast(tokens, DataType::I64) + lengths});
    const Graph graph =
        random_.finish({reshape(cast(tokens, DataType::F32), {2, 1, 1, 1}), cast(equal(next, numbers), DataType::F32)});
    const Selector selector(test_device().info(), {});
    const DecoderStep decoder{.executable = {test_device(), selector, run_passes(graph, selector, {})},
                              .inputs = {random_.inputs().begin(), random_.inputs().end()},
                              .tokens = 0,
                              .lengths = 1,
                              .copies_of = [&](std::span<const DeviceTensor> outputs) {
                                return std::vector<RowCopy>{{outputs.data(), &cache_, 0, 1, 2},
                                                            {outputs.data(), &cache_, 1, 1, 0}};
                              }};
    return TokenKernels(test_device()).run_ahead(decoder, {}, 0, count);
  }

  std::vector<int64_t> cached() const { return to_host(cache_).converted(DataType::I64).integers(); }

 private:
  RandomGraph random_{0};
  DeviceTensor cache_ = resident_zeros(test_device(), {{DataType::F32, {2, 1, 10, 1}}})[0];
};

TEST_F(RunAhead, FeedsEachStepFromTheLast) {
  EXPECT_THAT(steps(4), ElementsAre(ElementsAre(5, 1), ElementsAre(8, 2), ElementsAre(12, 4), ElementsAre(17, 7)));
  EXPECT_THAT(cached(), ElementsAre(0, 0, 3, 5, 8, 12, 0, 0, 0, 0, 1, 1, 2, 4, 0, 0, 0, 0, 0, 0));
}

TEST_F(RunAhead, CopiesNoRowsFromAFaultOn) {
  EXPECT_THAT(steps(8), ElementsAre());
  EXPECT_THAT(cached(), ElementsAre(0, 0, 3, 5, 8, 12, 17, 23, 30, 0, 1, 1, 2, 4, 7, 11, 16, 0, 0, 0));
}

}  // namespace
}  // namespace infer
