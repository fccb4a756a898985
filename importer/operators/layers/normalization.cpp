#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

using Axes = std::vector<int>;

struct Moments {
  Value mean;
  Value centred;
  Value variance;
};

Moments moments(Value x, const Axes& axes) {
  const Value average = mean(x, axes, true);
  const Value centred = x - average;
  return {average, centred, mean(centred * centred, axes, true)};
}

Value inverse_deviation(Value variance, const OnnxNode& node, double epsilon = 1e-5) {
  return 1 / sqrt(variance + node.real("epsilon", epsilon));
}

Value standardized(Value x, const Axes& axes, const OnnxNode& node, double epsilon = 1e-5) {
  const Moments statistics = moments(x, axes);
  return statistics.centred * inverse_deviation(statistics.variance, node, epsilon);
}

/// An input that holds a parameter for each channel, shaped to broadcast against `x`.
Value per_channel(const OnnxNode& node, size_t which, Value x) {
  const Value parameter = cast(node.input(which), x.type());
  return append_axes(parameter, x.rank() - 1 - parameter.rank());
}

Items batch_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  const auto normalized = [&](Value average, Value variance) {
    const Value scale = per_channel(node, 1, x) / sqrt(variance + node.real("epsilon", 1e-5));
    const Value shift = per_channel(node, 2, x) - average * scale;
    return x * scale + shift;
  };
  // Before opset 14, asking for the statistics is what selects training.
  const bool is_training = node.flag("training_mode") || !node.flag("is_test", true) ||
                           (node.opset() >= 7 && node.opset() < 14 && node.has_output(1));
  if (!is_training) return {normalized(per_channel(node, 3, x), per_channel(node, 4, x))};

  Axes axes = axis_range(0, node.flag("spatial", true) ? x.rank() : 1);
  std::erase(axes, 1);
  const Moments batch = moments(x, axes);
  const double momentum = node.real("momentum", 0.9);
  const auto updated = [&](Value running, Value current) {
    return running * momentum + cast(reshape(current, running.shape()), running.type()) * (1 - momentum);
  };
  const Extents shape = node.input(3).shape();
  return {normalized(batch.mean, batch.variance), updated(node.input(3), batch.mean),
          updated(node.input(4), batch.variance), reshape(batch.mean, shape),
          reshape(inverse_deviation(batch.variance, node), shape)};
}

Value instance_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value y = standardized(x, axis_range(2, x.rank()), node);
  const Value scale = per_channel(node, 1, x);
  const Value bias = per_channel(node, 2, x);
  // A group norm is exported with these two, and has its own after them.
  return is_filled_with(scale, 1) && is_filled_with(bias, 0) ? y : y * scale + bias;
}

Value group_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t groups = node.count("num_groups");
  const Value grouped = reshape_axes(x, 1, 2, {groups, x.extent(1) / groups});
  Value y = standardized(grouped, axis_range(2, grouped.rank()), node);
  // Before opset 21, a group shares its scale and its bias.
  if (node.input(1).size() == x.extent(1)) y = reshape(y, x.shape());
  return reshape(y * per_channel(node, 1, y) + per_channel(node, 2, y), x.shape());
}

Axes trailing_axes(const OnnxNode& node) {
  const int rank = node.input(0).rank();
  return axis_range(node.axis(rank, -1), rank);
}

/// It gives its statistics in a type of their own.
Items layer_normalization(const OnnxNode& node) {
  const DataType type = node.input(0).type();
  const DataType wide = type == DataType::F64 ? type : DataType::F32;
  const Moments statistics = moments(cast(node.input(0), wide), trailing_axes(node));
  const Value inverse = inverse_deviation(statistics.variance, node);
  Value y = statistics.centred * inverse * cast(node.input(1), wide);
  if (node.has_input(2)) y = y + cast(node.input(2), wide);
  const DataType stash = node.type("stash_type", DataType::F32);
  return {cast(y, type), cast(statistics.mean, stash), cast(inverse, stash)};
}

/// Its result has the type of its scale.
Items rms_normalization(const OnnxNode& node) {
  const DataType wide = node.input(0).type() == DataType::F64 ? DataType::F64 : DataType::F32;
  const Value x = cast(node.input(0), wide);
  const Value inverse = inverse_deviation(mean(x * x, trailing_axes(node), true), node);
  return {cast(x * inverse * cast(node.input(1), wide), node.input(1).type()),
          cast(inverse, node.type("stash_type", DataType::F32))};
}

Items skip_layer_normalization(const OnnxNode& node) {
  const Value x = plus(node.input(0) + node.input(1), node.optional_input(4));
  const Moments statistics = moments(x, {x.rank() - 1});
  const Value inverse = inverse_deviation(statistics.variance, node, 1e-12);
  return {plus(statistics.centred * inverse * node.input(2), node.optional_input(3)), statistics.mean, inverse, x};
}

Items skip_rms_normalization(const OnnxNode& node) {
  const Value x = plus(node.input(0) + node.input(1), node.optional_input(3));
  const Value inverse = inverse_deviation(mean(x * x, {x.rank() - 1}, true), node, 1e-12);
  return {x * inverse * node.input(2), {}, inverse, x};
}

/// Each run of as many elements as the scale has is normalized by itself.
Value gated_rms_normalization(const OnnxNode& node) {
  const Extent size = bounded(node.input(1, 1).size(), "the scale's size", 1);
  const int last = resolve_axis(-1, node.input(0).rank());
  const Value x = reshape_axes(node.input(0), last, last + 1, {node.input(0).extent(last) / size, size});
  const Value y = x * inverse_deviation(mean(x * x, {last + 1}, true), node) * node.input(1);
  const Value gate = node.input(2);
  return merge_axes(y, last, last + 2) *
         (node.choice("activation") == "sigmoid" ? sigmoid(gate) : gate * sigmoid(gate));
}

Items embed_layer_normalization(const OnnxNode& node) {
  const Value words = node.input(0, 2);
  const Value places = node.has_input(8) ? node.input(8) : positions(node.builder(), words.shape(), 1);
  Value x = take(node.input(2), 0, words) + take(node.input(3), 0, places);
  if (node.has_input(1)) x = x + take(node.input(4), 0, node.input(1));
  const Value lengths = node.has_input(7) ? sum(node.input(7), {1}, false)
                                          : filled(node.builder(), DataType::I32, {words.extent(0)}, 0.0);
  return {standardized(x, {2}, node, 1e-12) * node.input(5) + node.input(6), lengths, x};
}

Value mean_variance_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  const Axes usual = node.flag("across_channels") ? Axes{0, 1, 2, 3} : Axes{0, 2, 3};
  const Moments statistics = moments(x, node.has("axes") ? resolve_axes(node.integers("axes"), x.rank()) : usual);
  if (!node.flag("normalize_variance", true)) return statistics.centred;
  return statistics.centred / (sqrt(statistics.variance) + node.real("epsilon", 1e-9));
}

Value lp_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  const Axes axes{node.axis(x.rank(), -1)};
  const Value norm = node.integer("p", 2) == 1 ? sum(abs(x), axes, true) : sqrt(sum(x * x, axes, true));
  return where(equal(norm, 0), 0, x / norm);
}

Value local_response_normalization(const OnnxNode& node) {
  const Value x = node.input(0);
  const int last = x.rank() - 1;
  const int64_t size = node.count("size");
  const Value neighbours =
      windows(move_axis(x, 1, last), {{.size = size, .count = x.extent(1), .pad = (size - 1) / 2}}, 0.0);
  const Value taps = move_axis(neighbours, last, 1);
  const Value energy = sum(taps * taps, {last + 1}, false) * (node.real("alpha", 1e-4) / static_cast<double>(size));
  return x / power(energy + node.real("bias", 1), node.real("beta", 0.75));
}

}  // namespace

OperatorTable normalization_operators() {
  using enum Arithmetic;
  return {
      {"BatchNormalization", batch_normalization, {5, "epsilon is_test momentum spatial training_mode"}, Widened},
      {"GroupNormalization", group_normalization, {3, "epsilon num_groups stash_type"}, Widened},
      {"InstanceNormalization", instance_normalization, {3, "epsilon"}, Widened},
      {"LRN", local_response_normalization, {1, "alpha beta bias size"}, Widened},
      {"LayerNormalization", layer_normalization, {3, "axis epsilon stash_type"}},
      {"LpNormalization", lp_normalization, {1, "axis p=2|1"}, Widened},
      {"MeanVarianceNormalization",
       mean_variance_normalization,
       {1, "across_channels axes epsilon normalize_variance"},
       Widened},
      {"RMSNormalization", rms_normalization, {2, "axis epsilon stash_type"}},
      {"SimplifiedLayerNormalization", rms_normalization, {2, "axis epsilon stash_type"}},
      {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization, {9, "epsilon mask_index_type"}, Widened},
      {"com.microsoft.GatedRMSNorm", gated_rms_normalization, {3, "activation=silu|swish|sigmoid epsilon"}, Widened},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization, {5, "epsilon"}, Widened},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_rms_normalization, {4, "epsilon"}, Widened},
  };
}

}  // namespace infer
