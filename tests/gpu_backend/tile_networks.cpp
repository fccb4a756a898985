#include "tile_networks.hpp"

#include <algorithm>
#include <cmath>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"

namespace infer {
namespace {

/// A convolution with a bias that keeps its input's size, over any number of axes.
Value padded_conv(RandomGraph& random, Value x, int64_t outputs, int64_t taps, int64_t groups = 1,
                  int64_t dilation = 1) {
  const size_t axes = x.rank() - 2;
  Shape weights{outputs, x.extent(1) / groups};
  weights.resize(x.rank(), taps);
  const Shape pads(axes, taps / 2 * dilation);
  return biased_conv(random, x, weights, {.dilations = Shape(axes, dilation), .pads = pads, .groups = groups}, pads);
}

Value doubled(RandomGraph& random, Value x, int64_t outputs, int64_t taps) {
  const size_t axes = x.rank() - 2;
  Shape weights{outputs, x.extent(1)};
  weights.resize(x.rank(), taps);
  const Shape pads(axes, taps / 2);
  return maximum(biased_conv(random, x, weights, {.pads = pads, .spreads = Shape(axes, 2)}, pads), 0);
}

Graph dense_block(RandomGraph& random, int64_t scale) {
  std::vector parts{padded_conv(random, random.input({2, 24, 3 * scale, 5}), 16, 1)};
  for (const int64_t growth : {32, 8, 24})
    parts.push_back(maximum(padded_conv(random, concat(parts, 1), growth, 3), 0));
  return random.finish({padded_conv(random, concat(parts, 1), 3, 1)});
}

Graph split_and_joined(RandomGraph& random, int64_t scale) {
  const Value both = padded_conv(random, random.input({1, 24, 2 * scale, 6}), 32, 1);
  const Value second = slice(both, 1, 16, 16);
  const Value joined = concat({slice(both, 1, 0, 16), second, second + padded_conv(random, second, 16, 3)}, 1);
  return random.finish({padded_conv(random, joined, 5, 1)});
}

Graph upsampling(RandomGraph& random, int64_t scale, int64_t taps, bool is_deep) {
  const Shape small = is_deep ? Shape{2, 24, 2, scale, 2} : Shape{2, 24, 2 * scale, 3};
  Shape large = small;
  for (size_t axis = 2; axis < large.size(); ++axis) large[axis] *= 2;
  const Value skip = padded_conv(random, random.input(large), 8, 1);
  const Value up = doubled(random, padded_conv(random, random.input(small), 8, 1), 32, taps);
  return random.finish({padded_conv(random, concat({skip, up}, 1), 4, is_deep ? 3 : 1)});
}

/// PyTorch's pixel shuffle, a leaky activation, and padding that is a node of its own.
Graph pixel_shuffle(RandomGraph& random, int64_t scale) {
  const Value phases = padded_conv(random, random.input({2, 24, 2 * scale, 3}), 128, 1);
  const Value cut = transpose(reshape(phases, {2, 32, 2, 2, 2 * scale, 3}), {0, 1, 4, 2, 5, 3});
  const Value x = reshape(cut, {2, 32, 4 * scale, 6});
  const Value padded = pad(where(less(x, 0), x * random.constant({32, 1, 1}), x), {0, 0, 0, 2}, {0, 0, 1, 0}, 0.0);
  return random.finish({biased_conv(random, padded, {5, 32, 3, 3}, {.strides = {2, 1}}, {0, 0})});
}

Graph volumes(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({2, 1, 3, 2 * scale, 9}), 24, 3);
  return random.finish({biased_conv(random, padded_conv(random, x, 8, 3), {8, 8, 3, 2, 1},
                                    {.strides = {2, 1, 2}, .pads = {1, 0, 0}}, {1, 0, 0})});
}

Graph residual(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({scale, 24, scale + 1, scale + 2}), scale == 1 ? 16 : 256, 1);
  return random.finish({padded_conv(random, maximum(x + padded_conv(random, x, x.extent(1), 3), 0), 3, 1)});
}

/// At scale, both of its projected shortcuts are merged.
Graph bottlenecks(RandomGraph& random, int64_t scale) {
  Value x = padded_conv(random, random.input({2, 24, 6 * scale + 1, 5 * scale}), 24, 1);
  for (const int64_t stride : {1, 2}) {
    const Conv strided{.strides = {stride, stride}};
    const int64_t outputs = stride == 1 ? 72 : 320;
    const Value inner = maximum(biased_conv(random, x, {16, x.extent(1), 1, 1}, strided, {0, 0}), 0);
    const Value shortcut = biased_conv(random, x, {outputs, x.extent(1), 1, 1}, strided, {0, 0});
    x = maximum(padded_conv(random, inner, outputs, 1) + shortcut, 0);
  }
  return random.finish({padded_conv(random, x, 3, 1)});
}

/// At scale, its shortcut is merged, and Hopper reads that one's pixels without a copy.
Graph strided_shortcut(RandomGraph& random, int64_t scale) {
  const Conv strided{.strides = {2, 2}};
  const Value x = padded_conv(random, random.input({2, 24, 6 * scale + 1, 5 * scale}), 128, 1);
  const Value inner = maximum(biased_conv(random, x, {64, 128, 1, 1}, strided, {0, 0}), 0);
  const Value sum = padded_conv(random, inner, 256, 1) + biased_conv(random, x, {256, 128, 1, 1}, strided, {0, 0});
  return random.finish({padded_conv(random, mean(maximum(sum, 0), {2, 3}, true), 3, 1)});
}

/// With more tiles than multiprocessors, both of its pointwise layers are the tails of the layers before them.
Graph tails(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({2, 24, 9 * scale, 5 * scale + 4}), 128, 1);
  const Value first = maximum(x + padded_conv(random, maximum(padded_conv(random, x, 64, 3), 0), 128, 1), 0);
  const Value halved = biased_conv(random, first, {128, 128, 2, 1}, {.strides = {2, 1}}, {0, 0});
  const Value second = padded_conv(random, halved * map(Function::Sigmoid, {halved}), 192, 1);
  return random.finish({padded_conv(random, second, 3, 1)});
}

Graph odd_groups(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({2, 24, 2 * scale, 5}), 72, 1);
  return random.finish({padded_conv(random, x + padded_conv(random, x, 72, 3, 3), 7, 1)});
}

Graph depthwise(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({3, 24, 2 * scale + 5, scale + 8}), 96, 1);
  const Value wide = x + padded_conv(random, x, 96, 5, 96);
  const Value gated = wide * map(Function::Sigmoid, {wide});
  const Value halved =
      biased_conv(random, gated, {96, 1, 3, 3}, {.strides = {2, 2}, .pads = {1, 0}, .groups = 96}, {1, 1});
  const Value narrow = padded_conv(random, padded_conv(random, halved, 40, 1), 40, 3, 40, 2);
  const Value line = padded_conv(random, random.input({1, 24, 19 * scale}), 72, 1);
  return random.finish({padded_conv(random, narrow, 5, 1), padded_conv(random, line, 72, 15, 72)});
}

Graph multiplier(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({2, 24, 2 * scale + 5, scale + 8}), 24, 1);
  const Value halved = biased_conv(random, x, {48, 1, 7, 7}, {.strides = {2, 2}, .pads = {3, 3}, .groups = 24}, {3, 3});
  return random.finish({padded_conv(random, padded_conv(random, maximum(halved, 0), 144, 3, 48), 5, 1)});
}

Graph pooled_stem(RandomGraph& random, int64_t scale) {
  const Value x = pooled(same_conv(random, random.input({1 + scale / 4, 3, 4 * scale + 8, 4 * scale + 23}), 64, 7, 2));
  const Value y = pooled(maximum(padded_conv(random, x, 128, 1), 0), {.window = 2, .pad = 0, .rounds_up = true});
  return random.finish({padded_conv(random, y, 8, 3)});
}

Graph inverted_blocks(RandomGraph& random, int64_t scale) {
  Value x = same_conv(random, random.input({1 + scale / 4, 8, scale + 12, scale + 9}), 24, 1);
  for (const int64_t stride : {1, 2}) {
    const Value wide = maximum(same_conv(random, x, 96, 1), 0);
    x = same_conv(random, maximum(same_conv(random, wide, 96, 3, stride, 96), 0), 24, 1);
  }
  return random.finish({x});
}

Graph large_pooling(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({2, 1, 47 + scale, 45}), 8, 1) + 1;
  return random.finish({padded_conv(random, mean(x, {2, 3}, true), 8, 1)});
}

/// Sums past 32 bits, and maxima below zero.
Graph integer_rows(RandomGraph& random, int64_t scale) {
  const Value numbers = cast(random.input({3 * scale, 300}, 100), DataType::I32);
  const Value sums = reduce(Function::Add, cast(numbers, DataType::I64) * (int64_t{1} << 31), {1}, false);
  const Value peaks = reduce(Function::Maximum, numbers - 200, {1}, false);
  return random.finish({cast(sums / (int64_t{1} << 31), DataType::F32), cast(peaks, DataType::F32)});
}

Graph norms_first(RandomGraph& random, int64_t scale) {
  const int64_t width = scale == 1 ? 24 : 328;
  const Value x = dense(random, random.input({3, 7 * scale, 16}), width) + 2;
  const Value first = standardized_rows(x, {2}) * random.constant({width}) + random.constant({width});
  const Value stream = x + dense(random, maximum(dense(random, first, 512), 0), width);
  const Value second = stream * (1 / sqrt(mean(stream * stream, {2}, true) + 1e-5)) * random.constant({width});
  const Value halves = cast(random.weights({width, 21}, width), DataType::F16);
  return random.finish({cast(matmul(cast(second, DataType::F16), halves), DataType::F32)});
}

/// As in BERT, each norm's result is also a shortcut. The first block adds it from the left and has no bias, and in the
/// last the same product reads it.
Graph norms_between(RandomGraph& random, int64_t scale) {
  const int64_t width = scale == 1 ? 192 : 768;
  const auto norm = [&](Value x) {
    return standardized_rows(x, {2}) * random.constant({width}) + random.constant({width});
  };
  const auto widened = [&](Value x) { return maximum(dense(random, x, 64), 0); };
  const Value first = norm(dense(random, random.input({4, 25 * scale, 16}), width) + 1);
  const Value second = norm(first + matmul(widened(first), random.weights({64, width}, 64)));
  const Value third = norm(dense(random, widened(second), width) + second);
  return random.finish({dense(random, dense(random, third, width) + third, 8)});
}

/// At scale, the weights of the wide layer outgrow the cache, and its last panel is short.
Graph wide_layer(RandomGraph& random, int64_t scale) {
  const Value rows = dense(random, random.input({25 * scale, 16}), 72 * scale);
  return random.finish({dense(random, maximum(dense(random, rows, 200 * scale), 0), 8)});
}

/// At scale, a warp takes two rows at once or four, and the last has fewer.
Graph norms_last(RandomGraph& random, int64_t scale) {
  const auto norm = [&](int64_t rows, int64_t width) {
    const Value x = dense(random, random.input({rows * scale, 16}), width);
    return dense(random, standardized_rows(x, {1}) * random.constant({width}) + random.constant({width}) + x, 8);
  };
  return random.finish({norm(51, 256), norm(131, 768)});
}

/// One gate follows a norm and has fewer columns than its tiles, and one is half of a layer. The last stores floats.
Graph gates(RandomGraph& random, int64_t scale) {
  const auto gated = [](Value gate, Value values) { return gate * map(Function::Sigmoid, {gate}) * values; };
  const Value x = dense(random, random.input({257 + 131 * (scale - 1), 16}), scale == 1 ? 24 : 192);
  const Value norm = standardized_rows(x, {1});
  const Value first = gated(dense(random, norm, 40), dense(random, norm, 40));
  const int64_t columns = scale == 1 ? 8 : 640;
  const Value both = dense(random, first, 2 * columns);
  const Value second = gated(slice(both, 1, columns, columns), slice(both, 1, 0, columns));
  return random.finish({gated(dense(random, second, x.extent(1)), dense(random, second, x.extent(1))) + x});
}

Graph dilated(RandomGraph& random, int64_t scale) {
  const Value line = padded_conv(random, random.input({1, 24, 37 * scale}), 8, 5, 1, 3);
  return random.finish({line, padded_conv(random, random.input({1, 24, 5 * scale, 9}), 8, 3, 1, 2)});
}

Graph odd_widths(RandomGraph& random, int64_t scale) {
  const Value x = dense(random, random.input({5 * scale, 16}), 80);
  return random.finish({dense(random, dense(random, x + dense(random, x, 80), 320), 20)});
}

Graph group_norm(RandomGraph& random, int64_t scale, int64_t channels) {
  const Value x = padded_conv(random, random.input({2, 24, 13 * scale, 11}), channels, 1) + 2;
  const Value y = reshape(standardized_rows(reshape(x, {2, 4, x.size() / 8}), {2}), x.shape());
  return random.finish({padded_conv(random, y * random.constant({channels, 1, 1}), 3, 1)});
}

/// At scale, its tiles hold all that they can, and take several waves.
Graph instance_norm(RandomGraph& random, int64_t scale) {
  const Value x = padded_conv(random, random.input({1 + 9 * scale, 24, 8 + scale, 8}), 80, 1);
  const Value y = standardized_rows(x, {2, 3}) * random.constant({80, 1, 1}) + random.constant({80, 1, 1});
  return random.finish({padded_conv(random, y * map(Function::Sigmoid, {y}), 3, 1)});
}

Graph batched_products(RandomGraph& random, int64_t scale) {
  const Value x = random.input({3, 9 * scale, 16});
  const Value scores = matmul(dense(random, x, 72), transpose(dense(random, x, 72), {0, 2, 1})) * 0.1;
  return random.finish({matmul(scores, dense(random, x, 88))});
}

struct Heads {
  int64_t batch;
  int64_t tokens;
  int64_t features;
  int64_t window = 0;  ///< How far back a query sees; 0 for everywhere.
};

/// Two heads share each key and value.
Graph shared_heads(RandomGraph& random, const Heads& heads) {
  const Value x = random.input({heads.batch, heads.tokens, 8});
  const Shape shape{heads.batch, 4, heads.tokens, heads.features};
  const Coordinates at = coordinates_of(shape);
  const auto project = [&](int64_t sharing) {
    return view(dense(random, x, 4 / sharing * heads.features), shape,
                {.source = {at[0], at[2], at[1] / sharing * heads.features + at[3]}});
  };
  const Value queries = project(1);
  Value logits = matmul(queries, transpose(project(2), {0, 1, 3, 2})) * (2 / std::sqrt(heads.features));
  if (heads.window != 0) {
    const Shape square{heads.tokens, heads.tokens};
    const Coordinates pair = coordinates_of(square);
    logits = logits + view(random.builder().scalar(DataType::F32, 0.0), square,
                           {{}, {{pair[0] - pair[1], heads.window}}, -double{INFINITY}});
  }
  const Value mixed = transpose(matmul(softmax(logits, {3}), project(2)), {0, 2, 1, 3});
  return random.finish({dense(random, reshape(mixed, {heads.batch, heads.tokens, 4 * heads.features}), 3)});
}

Graph rotary_layer(RandomGraph& random, int64_t scale) {
  const int64_t tokens = 1 + 35 * scale;
  const Value x = standardized_rows(dense(random, random.input({1, tokens, 8}), 16 * scale), {2});
  const Value cosines = random.constant({tokens, 128});
  return random.finish(
      {dense(random, rotated_heads(random, x, 1 + scale / 4, cosines, random.constant({tokens, 128})), 3)});
}

/// Attention between pixels, written with its values on the left.
Graph pixel_heads(RandomGraph& random, int64_t scale) {
  const Value all = reshape(padded_conv(random, random.input({2, 24, 2 * scale, 7}), 128, 1), {2, 2, 64, 14 * scale});
  const Value shares = softmax(matmul(transposed(slice(all, 2, 0, 16) * 0.25), slice(all, 2, 16, 16)), {3});
  const Value mixed = matmul(slice(all, 2, 32, 32), transposed(shares));
  return random.finish({padded_conv(random, reshape(mixed, {2, 64, 2 * scale, 7}), 3, 1)});
}

/// A decoder that reads a prompt, and gives its keys and values too.
Graph cached_heads(RandomGraph& random, int64_t scale) {
  const int64_t tokens = 19 * scale;
  const Value x = random.input({tokens, 8});
  const auto heads = [&] { return transpose(reshape(dense(random, x, 64), {tokens, 2, 32}), {1, 0, 2}); };
  const Value unturned = heads();
  const Value keys =
      concat({-slice(unturned, 2, 16, 16), slice(unturned, 2, 0, 16)}, 2) * random.constant({tokens, 32});
  const Value values = heads();
  const Value mixed = matmul(softmax(matmul(heads(), transpose(keys, {0, 2, 1})), {2}), values);
  return random.finish({dense(random, reshape(transpose(mixed, {1, 0, 2}), {tokens, 64}), 3), keys, values});
}

Graph recurrent(RandomGraph& random, int64_t scale, Recurrence recurrence, int64_t directions, int64_t hidden) {
  const int64_t steps = 3 * scale;
  const int64_t samples = 2 + scale;
  const int64_t columns = recurrence.gates * hidden;
  const Value given = dense(random, random.input({steps, samples, 8}), directions * columns);
  const Value lengths = random.builder().constant(
      Tensor::generate(DataType::I64, {samples}, [&](int64_t sample) { return steps - sample % 2; }));
  const Value all = random.builder().add(
      recurrence,
      {reshape(given, {steps, samples, directions, columns}), random.weights({directions, hidden, columns}, hidden),
       random.input({recurrence.states(), samples, directions, hidden}), random.constant({directions, hidden}),
       lengths},
      DataType::F32, {steps + recurrence.states(), samples, directions, hidden});
  return random.finish({dense(random, all, 5)});
}

struct Decoder {
  int64_t batch;
  int64_t features;
  int64_t shared_heads;  ///< Of keys and values. There are twice as many of queries.
  int64_t past;
  bool centres = false;
};

/// One step of one layer, which gives the cache's new keys too.
Graph decoder_step(RandomGraph& random, const Decoder& sizes) {
  const auto [batch, features, shared, past, centres] = sizes;
  const int64_t width = 2 * shared * features;
  const auto normalized = [&](Value x) {
    return (sizes.centres ? standardized_rows(x, {2}) : x * (1 / sqrt(mean(x * x, {2}, true) + 1e-5))) *
           random.constant({width});
  };
  const Value x = random.input({batch, 1, width});
  const Value first = normalized(x);
  const auto heads = [&](int64_t count) {
    return reshape(dense(random, first, count * sizes.features), {sizes.batch, count, 1, sizes.features});
  };
  const auto cached = [&](Value fresh) {
    const Value all = concat({random.input({sizes.batch, sizes.shared_heads, sizes.past, sizes.features}), fresh}, 2);
    const Shape shape{sizes.batch, 2 * sizes.shared_heads, sizes.past + 1, sizes.features};
    const Coordinates at = coordinates_of(shape);
    return view(all, shape, {{at[0], at[1] / 2, at[2], at[3]}});
  };
  const Value turn = random.input({batch, 1, 1, features});
  const Value keys = heads(shared) * turn;
  const Value scores = matmul(heads(2 * shared) * turn, transpose(cached(keys), {0, 1, 3, 2}));
  const Value logits = where(less(random.input({batch, 1, 1, past + 1}), 0.5), scores, -double{INFINITY});
  const Value mixed = matmul(softmax(logits, {3}), cached(heads(shared)));
  const Value stream = x + dense(random, reshape(mixed, x.shape()), width);
  const Value second = normalized(stream);
  const Value gate = dense(random, second, 3 * width + 8);
  const Value inner = gate * map(Function::Sigmoid, {gate}) * dense(random, second, 3 * width + 8);
  return random.finish({dense(random, stream + dense(random, inner, width), 21), keys});
}

}  // namespace

Graph tile_network(std::string_view name, RandomGraph& random, int64_t scale) {
  return std::ranges::find(tile_networks(), name, &TileNetwork::name)->make(random, scale);
}

Graph varied_layers(RandomGraph& random, int kinds, int layers) {
  Value x = random.input({20, 16});
  for (int layer = 0; layer < layers; ++layer) {
    const int kind = layer * kinds / layers;
    x = maximum(matmul(x, random.weights({16, 16}, 64)), -1 - kind) + random.constant({16});
  }
  return random.finish({x});
}

const std::vector<TileNetwork>& tile_networks() {
  static const std::vector<TileNetwork> networks{
      {"DenseBlock", dense_block, 1},
      {"SplitAndJoined", split_and_joined, 1},
      {"Upsampling", [](auto& random, int64_t scale) { return upsampling(random, scale, 2, false); }, 2},
      {"OverlappingUpsampling", [](auto& random, int64_t scale) { return upsampling(random, scale, 4, false); }, 2},
      {"DeepUpsampling", [](auto& random, int64_t scale) { return upsampling(random, scale, 2, true); }, 2},
      {"PixelShuffle", pixel_shuffle, 1},
      {"Volumes", volumes, 1},
      {"Residual", residual, 1, true},
      {"Bottlenecks", bottlenecks, 1},
      {"StridedShortcut", strided_shortcut, 1},
      {"Tails", tails, 1, true},
      {"OddGroups", odd_groups, 1},
      {"Depthwise", depthwise, 2, true},
      {"Multiplier", multiplier, 3},
      {"PooledStem", pooled_stem, 1},
      {"InvertedBlocks", inverted_blocks, 1, true},
      {"LargePooling", large_pooling, 1},
      {"IntegerRows", integer_rows, 1},
      {"NormsFirst", norms_first, 1, true},
      {"NormsBetween", norms_between, 1, true},
      {"WideLayer", wide_layer, 1},
      {"NormsLast", norms_last, 2},
      {"Gates", gates, 1, true},
      {"Dilated", dilated, 2},
      {"OddWidths", odd_widths, 1},
      {"GroupNorm", [](auto& random, int64_t scale) { return group_norm(random, scale, 24); }, 1},
      {"GroupNormInPieces", [](auto& random, int64_t scale) { return group_norm(random, scale, 20); }, 2},
      {"InstanceNorm", instance_norm, 1, true},
      {"BatchedProducts", batched_products, 1},
      {"ShortHeads", [](auto& random, int64_t scale) { return shared_heads(random, {5 * scale, 7, 24}); }, 1},
      {"CausalHeads", [](auto& random, int64_t scale) { return shared_heads(random, {1, 23 * scale, 80, 9999}); }, 1,
       true},
      {"WindowedHeads", [](auto& random, int64_t scale) { return shared_heads(random, {2, 31 * scale, 40, 150}); }, 1},
      {"OneBlockOfKeys",
       [](auto& random, int64_t scale) { return shared_heads(random, {1 + 2 * scale, 111 + 5 * scale, 64}); }, 1, true},
      {"WideHeads", [](auto& random, int64_t scale) { return shared_heads(random, {1, 11 * scale, 256}); }, 1},
      {"OddHeads", [](auto& random, int64_t scale) { return shared_heads(random, {2, 13 * scale, 26}); }, 1},
      {"PixelHeads", pixel_heads, 1},
      {"RotatedHeads", rotary_layer, 2, true},
      {"CachedHeads", cached_heads, 4},
      {"Decoder", [](auto& random, int64_t scale) { return decoder_step(random, {1, 64, scale, 45 * scale}); }, 1,
       true},
      {"Decoders",
       [](auto& random, int64_t scale) { return decoder_step(random, {3, 72, 1 + scale / 9, 9 * scale, true}); }, 0},
      {"TwoDecoders", [](auto& random, int64_t scale) { return decoder_step(random, {2, 64, 1 + scale / 4, 9}); }, 0},
      {"SevenDecoders", [](auto& random, int64_t scale) { return decoder_step(random, {7, 64, 1 + scale / 4, 9}); }, 0},
      {"Lstm", [](auto& random, int64_t scale) { return recurrent(random, scale, {4}, 2, 24); }, 1, true},
      {"Gru", [](auto& random, int64_t scale) { return recurrent(random, scale, {3, true}, 1, 16 * scale); }, 1},
      {"OddCells", [](auto& random, int64_t scale) { return recurrent(random, scale, {3}, 2, 10); }, 1},
      {"SimpleCell", [](auto& random, int64_t scale) { return recurrent(random, scale, {1}, 2, 8); }, 1},
  };
  return networks;
}

}  // namespace infer
