// Random networks of usual blocks, planned for a few multiprocessors. Layers then have many more tiles than there are
// groups, as in a large model, and so are joined and overlap in ways that the small random graphs never reach.

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

class RandomBlocks : public testing::TestWithParam<unsigned> {
 protected:
  Graph network() {
    Value x = layer(random_.input({random_.between(1, 2), 8, random_.between(9, 30), random_.between(9, 30)}));
    for (int block = 0; block < 5; ++block) {
      earlier_.push_back(x);
      x = next_block(x);
    }
    return random_.finish({same_conv(random_, x, 8, 1)});
  }

  RandomGraph random_{GetParam()};

 private:
  Value activated(Value x) {
    return random_.one_of<Value>({x, maximum(x, 0), minimum(maximum(x, 0), 2), x * map(Function::Sigmoid, {x})});
  }

  Value layer(Value x) {
    const auto channels = random_.one_of<int64_t>({24, 40, 64, 64, 128});
    return activated(same_conv(random_, x, channels, random_.one_of<int64_t>({1, 1, 3})));
  }

  /// An earlier value with the same pixels, or the value itself.
  Value shortcut(Value x) {
    std::vector candidates{x};
    std::ranges::copy_if(earlier_, std::back_inserter(candidates),
                         [&](Value one) { return one.extent(2) == x.extent(2) && one.extent(3) == x.extent(3); });
    return random_.one_of(candidates);
  }

  Value next_block(Value x) {
    const int64_t channels = x.extent(1);
    const bool may_halve = x.extent(2) > 4 && x.extent(3) > 4;
    const int64_t stride = may_halve ? random_.between(1, 2) : 1;
    switch (random_.between(0, may_halve ? 7 : 6)) {
      case 0:
      case 1: return activated(same_conv(random_, x, channels, random_.one_of<int64_t>({3, 3, 5}), stride, channels));
      case 2: {
        const Value other = shortcut(x);
        return activated(same_conv(random_, x, other.extent(1), 1) + other);
      }
      case 3: {
        const Value branch = same_conv(random_, x, 64, 3, stride);
        const Value widened = same_conv(random_, activated(branch), 128, 1);
        return activated(widened + same_conv(random_, x, 128, 1, stride));
      }
      case 4: return concat({x, layer(shortcut(x))}, 1);
      case 5: return x * map(Function::Sigmoid, {same_conv(random_, mean(x, {2, 3}, true), channels, 1)});
      case 6: return layer(x);
      default: return pooled(x, {.window = random_.between(2, 3), .pad = random_.between(0, 1)});
    }
  }

  std::vector<Value> earlier_;
};

TEST_P(RandomBlocks, AgreeWithThePlainKernels) {
  if (!has_tensor_cores_for("")) GTEST_SKIP() << "needs an NVIDIA GPU";
  const Graph graph = network();
  DeviceInfo device = test_device().info();
  device.compute_units = random_.between(1, 4);
  const Selector selector(device, {});
  const Executable executable(test_device(), selector, run_passes(graph, selector, {.precision = Precision::F16}),
                              {.poison_memory = true});
  const RunOptions plain{.kernels = {.portable = true, .preferred = "plain"},
                         .disabled_passes = {"merge-shortcuts", "place-parts"}};
  expect_close(executable.run(random_.inputs()), run_on_device(graph, random_.inputs(), plain), Precision::F16);
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomBlocks, testing::Range<unsigned>(0, ceil_div(random_graph_count(), 40)));

}  // namespace
}  // namespace infer
