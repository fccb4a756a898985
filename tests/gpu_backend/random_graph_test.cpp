// Graphs that no exporter would write, fully optimised on the device against the host evaluator.
// INFER_RANDOM_GRAPHS sets how many. Each test takes ten, so GoogleTest can share thousands out among processes.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "gpu_backend/half_overflow.hpp"
#include "graph/analysis/evaluator.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "graph/print/text.hpp"
#include "networks.hpp"

namespace infer {
namespace {

class Grower {
 public:
  Grower(RandomGraph& random, bool has_extremes) : random_(random), has_extremes_(has_extremes) {
    Shape shape(random.between(1, 4));
    for (int64_t& extent : shape) extent = random.one_of<int64_t>({1, 2, 3, 4, 5, 8});
    shape[axis_of(shape.size())] *= random.one_of<int64_t>({1, 2, 5});
    values_.push_back(random.input(shape));
  }

  /// Applies an operation to one of the last values, so that chains are long and some values have several readers.
  void grow() {
    constexpr std::array kOperations{
        &Grower::activated, &Grower::combined, &Grower::combined,   &Grower::transposed,   &Grower::reshaped,
        &Grower::sliced,    &Grower::padded,   &Grower::reduced,    &Grower::normalized,   &Grower::pooled,
        &Grower::convolved, &Grower::gathered, &Grower::multiplied, &Grower::concatenated, &Grower::convolved};
    // Each of these ends with values near 1 again, which a careless rewrite or a half would lose on the way.
    constexpr std::array kExtremes{&Grower::masked, &Grower::scaled_out_and_back, &Grower::multiplied_at_scale,
                                   &Grower::normalized_with_outliers, &Grower::masked_after_bytes};
    const Value operand = values_.size() > 1 && chance(4) ? values_.end()[-2] : values_.back();
    const auto operation = has_extremes_ && chance(2) ? kExtremes.at(random_.between(0, kExtremes.size() - 1))
                                                      : kOperations.at(random_.between(0, kOperations.size() - 1));
    const Value result = (this->*operation)(operand);
    if (result.size() <= 6000 && result.rank() >= 1 && result.rank() <= 5) values_.push_back(result);
  }

  std::vector<Value> outputs() { return {values_.back(), random_.one_of(values_)}; }

 private:
  bool chance(int64_t one_in) { return random_.between(1, one_in) == 1; }
  int axis_of(int64_t rank) { return static_cast<int>(random_.between(0, rank - 1)); }

  Value activated(Value x) {
    if (chance(3)) return maximum(x, 0);
    return map(random_.one_of<Function>({Function::Tanh, Function::Abs, Function::Negate, Function::Sigmoid}), {x});
  }

  /// An earlier value that broadcasts to `x`, or else new data that does.
  Value partner(Value x) {
    std::vector<Value> earlier = values_;
    std::erase_if(earlier, [&](Value other) {
      const Shape shape = other.shape();
      const auto fits = [](int64_t extent, int64_t wanted) { return extent == wanted || extent == 1; };
      return other == x || other.rank() != x.rank() || !std::ranges::equal(shape, x.shape(), fits);
    });
    if (!earlier.empty() && !chance(4)) return random_.one_of(earlier);
    Shape shape = x.shape();
    for (int64_t& extent : shape) extent = chance(2) ? 1 : extent;
    shape.erase(shape.begin(), shape.begin() + axis_of(x.rank()));
    return chance(2) ? random_.constant(shape) : random_.input(shape);
  }

  Value combined(Value x) {
    using enum Function;
    const Value other = partner(x);
    const auto function = random_.one_of<Function>({Add, Add, Subtract, Multiply, Multiply, Maximum});
    return chance(2) ? map(function, {x, other}) : map(function, {other, x});
  }

  Value transposed(Value x) {
    std::vector<int> order;
    for (int axis = 0; axis < x.rank(); ++axis) order.insert(order.begin() + axis_of(axis + 1), axis);
    return transpose(x, order);
  }

  Value reshaped(Value x) {
    Shape shape(random_.between(1, 4), 1);
    for (int64_t rest = x.size(), factor = 2; rest > 1; ++factor) {
      for (; rest % factor == 0; rest /= factor) shape[axis_of(shape.size())] *= factor;
    }
    return reshape(x, shape);
  }

  Value sliced(Value x) {
    const int axis = axis_of(x.rank());
    const int64_t skipped = random_.between(0, x.extent(axis) / 2);
    const int64_t step = random_.between(1, 2);
    const int64_t count = ceil_div(x.extent(axis) - skipped, step);
    return chance(3) ? slice(x, axis, x.extent(axis) - 1 - skipped, count, -step)
                     : slice(x, axis, skipped, count, step);
  }

  Value padded(Value x) {
    Shape before(x.rank());
    Shape after(x.rank());
    before[axis_of(x.rank())] = 1;
    after[axis_of(x.rank())] = 2;
    return pad(x, before, after, chance(2) ? 0.0 : -0.5);
  }

  Value reduced(Value x) {
    std::vector<int> axes{axis_of(x.rank())};
    if (const int other = axis_of(x.rank()); other != axes[0] && chance(2)) axes.push_back(other);
    const bool keeps_axes = chance(2);
    return chance(3) ? reduce(Function::Maximum, x, axes, keeps_axes) : mean(x, axes, keeps_axes);
  }

  Value normalized(Value x) {
    const std::vector<int> axes{axis_of(x.rank())};
    if (chance(2)) return softmax(x, axes);
    const Value centred = x - mean(x, axes, true);
    return centred / sqrt(mean(centred * centred, axes, true) + 0.5);
  }

  Value pooled(Value x) {
    const int64_t stride = random_.between(1, 2);
    const Value patches = windows(x, {{3, ceil_div(x.extent(-1), stride), stride, 1, 1}}, -1.0);
    return reduce(chance(2) ? Function::Maximum : Function::Add, patches, {x.rank()}, false);
  }

  Value convolved(Value x) {
    if (x.rank() < 3) return reshaped(x);
    Conv parameters{.groups = chance(4) ? int64_t{x.extent(1)} : 1};
    Shape weights{parameters.groups > 1 ? int64_t{x.extent(1)} : random_.one_of<int64_t>({3, 8, 17}),
                  x.extent(1) / parameters.groups};
    for (int axis = 2; axis < x.rank(); ++axis) {
      weights.push_back(chance(2) ? 1 : 3);
      parameters.pads.push_back(weights.back() / 2);
      parameters.strides.push_back(chance(4) ? 2 : 1);
    }
    return conv(x, random_.weights(weights, element_count(weights) / weights[0]), parameters, parameters.pads);
  }

  Value multiplied(Value x) {
    if (x.rank() < 2) return reshaped(x);
    const int64_t depth = x.extent(-1);
    if (!chance(3)) return matmul(x, random_.weights({depth, random_.one_of<int64_t>({1, 8, 21})}, depth));
    std::vector<int> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.end()[-1], order.end()[-2]);
    return matmul(x, transpose(x, order)) / depth;
  }

  Value concatenated(Value x) {
    const Value other = broadcast(partner(x), x.shape());
    return concat({other, x}, axis_of(x.rank()));
  }

  Value gathered(Value x) {
    Shape shape = x.shape();
    shape.back() = 4;
    const Coordinates position = coordinates_of(shape);
    std::vector<std::optional<Index>> source(position.begin(), position.end());
    source.back().reset();
    const auto index = [&](int64_t) { return random_.between(0, x.extent(-1) - 1); };
    return gather(x, shape, source, {random_.input(Tensor::generate(DataType::I64, {4}, index))});
  }

  double huge() { return random_.one_of<double>({3e3, 1e6, 1e9, 1e20, 1e30}); }

  /// An input along the last axis that is `rare` in some places, but not in the first, and `usual` in the others.
  Value speckled(Value x, double usual, double rare) {
    const auto element = [&](int64_t place) { return place > 0 && chance(3) ? rare : usual; };
    return random_.input(Tensor::generate(DataType::F32, {x.extent(-1)}, element));
  }

  Value masked(Value x) {
    const double lowest = -random_.one_of<double>({1e4, 1e9, 3.4e38});
    return softmax(x + (chance(2) ? speckled(x, 0, lowest) : (1 - speckled(x, 1, 0)) * lowest), {x.rank() - 1});
  }

  Value masked_after_bytes(Value x) {
    if (x.rank() < 2) return masked(x);
    const auto byte = [&](int64_t) { return random_.between(0, 255); };
    const Value bytes = random_.input(Tensor::generate(DataType::U8, {x.extent(-2), 5}, byte));
    const Value sums = matmul(from_bytes(bytes, {DataType::U8, 131}), quantized_weights(random_, {5, x.extent(-1)}, 1));
    return masked(sums * 0.1 + random_.constant({x.extent(-1)})) + x;
  }

  Value scaled_out_and_back(Value x) {
    const double factor = chance(2) ? huge() : 1 / huge();
    if (x.rank() < 2) return transposed(x * factor) / factor;
    const Value weights = random_.weights({x.extent(-1), 8}, x.extent(-1));
    return (chance(2) ? matmul(x * factor, weights) : matmul(x, weights) * factor) * (1 / factor);
  }

  Value multiplied_at_scale(Value x) {
    if (x.rank() < 2) return scaled_out_and_back(x);
    const double factor = huge();
    const Value right = random_.input({x.extent(-1), 8}, factor / static_cast<double>(x.extent(-1)));
    return matmul(-(x * factor) * (1 / factor), right * (1 / factor));
  }

  Value normalized_with_outliers(Value x) {
    const Value spiky = x + speckled(x, 0, random_.one_of<double>({800, 1e5, 1e12}));
    const Value rows = chance(2) ? spiky : transposed(spiky);
    return rows / sqrt(mean(rows * rows, {x.rank() - 1}, true) + 0.5);
  }

  RandomGraph& random_;
  bool has_extremes_;
  std::vector<Value> values_;
};

/// They run side by side in one graph, and so share the build of a program.
constexpr int kGraphsInTest = 10;

/// A third of the tests have huge constants, masks and outliers.
bool has_extremes(int seed) { return seed / kGraphsInTest % 3 == 2; }

/// Adds the graph that a seed stands for, and gives its two outputs.
std::vector<Value> grow(RandomGraph& random, int seed) {
  random.reseed(seed);
  Grower grower(random, has_extremes(seed));
  for (int step = 0; step < 9; ++step) grower.grow();
  return grower.outputs();
}

std::string describe(int seed) {
  RandomGraph alone(seed);
  return "seed " + std::to_string(seed) + "\n" + to_text(alone.finish(grow(alone, seed)));
}

using RandomGraphs = testing::TestWithParam<int>;

TEST_P(RandomGraphs, AgreeWithTheHost) {
  using enum Precision;
  const int first_seed = GetParam();
  const Precision precision = std::array{F32, F16, F32, F16, TF32}[first_seed / kGraphsInTest % 5];
  RandomGraph random(first_seed);
  std::vector<Value> outputs;
  for (int which = 0; which < kGraphsInTest; ++which) {
    std::ranges::copy(grow(random, first_seed + which), std::back_inserter(outputs));
  }
  const Graph graph = random.finish(outputs);

  std::vector<Tensor> actual;
  try {
    actual = run_on_device(graph, random.inputs(), {.precision = precision});
  } catch (const HalfOverflow&) {
    ASSERT_TRUE(has_extremes(first_seed) && precision == F16);
    actual = run_on_device(graph, random.inputs(), {.precision = precision, .avoids_halves = true});
  }
  const std::vector<Tensor> expected = evaluate(graph, random.inputs());
  for (int which = 0; which < std::ssize(outputs); ++which) {
    SCOPED_TRACE(std::string(which % 2 == 0 ? "first" : "second") + " output of " + describe(first_seed + which / 2));
    // Values are near 1 throughout, so an output that cancels to less still has errors of that scale.
    expect_close({actual.at(which)}, {expected.at(which)}, precision, /*least_scale=*/1);
  }
}

INSTANTIATE_TEST_SUITE_P(FromSeed, RandomGraphs, testing::Range(0, random_graph_count(), kGraphsInTest),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace infer
