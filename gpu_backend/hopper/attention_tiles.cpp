#include <algorithm>

#include "embedded/attention_tile.hpp"
#include "gpu_backend/hopper/boxed_tensor.hpp"
#include "gpu_backend/hopper/families.hpp"
#include "gpu_backend/hopper/multiply.hpp"

// Along the box axes, attention has features, heads, the batch and tokens.

namespace infer {
namespace {

constexpr int64_t kMostFeatures = 64;
constexpr int64_t kMostKeysInBlock = 128;

/// The position in [batch, heads, token, feature], or in as many of the last of those as `rank` says.
Coordinates position_of(const Coordinates& place, int rank) {
  const Coordinates all{place[kImage], place[kX], place[kY], place[kChannel]};
  return {all.end() - rank, all.end()};
}

Shape extents_of(Shape shape) {
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return {shape[3], shape[1], shape[0], shape[2]};
}

std::optional<BoxedTensor> tokens_of(const Graph& graph, ValueId value, bool is_transposed) {
  Shape shape = graph[value].shape;
  if (is_transposed) std::swap(shape.back(), shape.end()[-2]);
  const Shape extents = extents_of(shape);
  Coordinates position = position_of(coordinates_of(extents), graph[value].rank());
  if (is_transposed) std::swap(position.back(), position.end()[-2]);
  return box_up(graph, value, DataType::F16, extents, position);
}

struct Operands {
  Attention attention;
  BoxedTensor queries;
  BoxedTensor keys;
  BoxedTensor values;
  BoxedTensor results;
};

std::optional<Operands> operands_of(const Graph& graph, const Region& region) {
  const std::optional<Attention> attention = match_attention(graph, region.root);
  if (region.products.size() != 2 || !attention) return std::nullopt;
  const auto queries = tokens_of(graph, graph[attention->scores].inputs[0], false);
  const auto keys = tokens_of(graph, graph[attention->scores].inputs[1], true);
  const auto values = tokens_of(graph, graph[region.root].inputs[1], false);
  const auto results = tokens_of(graph, region.root, false);
  if (!queries || !keys || !values || !results) return std::nullopt;
  return Operands{*attention, *queries, *keys, *values, *results};
}

/// Adds OWN(logit) to the snippet, and returns what it reads: a mask, say.
std::vector<Access> write_logit(const Problem& problem, const Attention& attention, Snippet& snippet) {
  const Node& scores = problem.graph[attention.scores];
  const Shape extents = extents_of(scores.shape);
  Emitter emitter(problem.graph, problem.region, FunctionAccuracy::OfHalves);
  SourceWriter& source = emitter.source();
  const Coordinates place{source.variable("key", extents[kChannel] + kMostKeysInBlock),
                          source.variable("head", extents[kX]), source.variable("batch", extents[kImage]),
                          source.variable("query", extents[kY] + 128)};
  const Point point = point_inside(position_of(place, scores.rank()), scores.shape);
  emitter.bind(attention.scores, point.position, "score");
  const std::string logit = emitter.values(attention.logits, {point})[0];
  snippet.text += fmt::format(
      "INLINE float OWN(logit)(float score, {0} key, {0} head, {0} batch, {0} query, PARAMETERS) {{\n{1}  return "
      "{2};\n}}\n",
      source.index_type(), source.text(), logit);
  return emitter.accesses();
}

TileLayer attention_layer(const Problem& problem) {
  const Graph& graph = problem.graph;
  const auto [attention, queries, keys, values, results] = *operands_of(graph, problem.region);
  const int64_t key_count = keys.extents[kY];
  const int64_t blocks = ceil_div(key_count, kMostKeysInBlock);
  const int64_t key_block = round_up(ceil_div(key_count, blocks), 16);
  const int64_t query_count = queries.extents[kY];
  // One group of four warps is quicker than two, as long as there are multiprocessors to spare.
  const int64_t small_tiles = queries.extents[kImage] * queries.extents[kX] * ceil_div(query_count, 64);
  const int64_t most_queries = small_tiles <= problem.device.compute_units ? 64 : 128;
  const int64_t query_block = round_up(ceil_div(query_count, ceil_div(query_count, most_queries)), 8);

  TileLayer layer{.snippet = snippet_with_operands(graph, problem.region)};
  take_pointers_from_layer(layer.snippet, graph, problem.region);
  const std::vector<Access> accesses = write_logit(problem, attention, layer.snippet);
  layer.snippet.define("KEYS", key_count);
  layer.snippet.define("ZEROES_HIDDEN_ROWS", attention.zeroes_hidden_rows ? 1 : 0);
  layer.snippet.define("KEY_BLOCK", key_block);
  layer.snippet.define("SLICES", ceil_div(keys.extents[kChannel], 16));
  define_multiply(layer.snippet, "MULTIPLY_KEYS", DataType::F16, DataType::F16, key_block);
  layer.snippet.text += kAttentionTileSource;
  layer.maps = {map_of(keys, {1, 1, 1, key_block}), map_of(values, {1, 1, 1, key_block}),
                map_of(results, {1, 1, 1, query_block}), map_of(queries, {1, 1, 1, query_block})};

  TileRecord record;
  record.chunks = 1;
  record.source_bytes = key_block * kRowBytes;
  record.rows = query_block;
  record.other_bytes = query_block * kRowBytes;
  record.loads_across = 2;
  record.dilation_across = 0;
  record.alternates_sources = record.is_staged = 1;
  record.loads_down = ceil_div(key_count, key_block);
  record.dilation_down = key_block;
  for (record.image = 0; record.image < queries.extents[kImage]; ++record.image) {
    for (record.y = 0; record.y < query_count; record.y += static_cast<int32_t>(query_block)) {
      for (record.x = 0; record.x < queries.extents[kX]; ++record.x) {
        record.source_x = record.x;
        Tile& tile = layer.tiles.emplace_back(Tile{.record = record});
        std::array box{Range{0, key_count + kMostFeatures}, Range{record.x, record.x},
                       Range{record.image, record.image}, Range{record.y, record.y + query_block - 1}};
        add_accesses(tile.footprint, graph, accesses, box);
        for (const BoxedTensor* tensor : {&queries, &results}) add_box(tile.footprint, graph, *tensor, box);
        box[kY] = {0, key_count};
        for (const BoxedTensor* tensor : {&keys, &values}) add_box(tile.footprint, graph, *tensor, box);
      }
    }
  }
  return layer;
}

}  // namespace

bool suits_attention_tiles(const Graph& graph, const Attention& attention) {
  const Node& scores = graph[attention.scores];
  const Node& result = graph[attention.result];
  const auto has_every_head = [&](ValueId operand) {
    const Shape& shape = graph[operand].shape;
    return std::equal(shape.begin(), shape.end() - 2, result.shape.begin(), result.shape.end() - 2);
  };
  const int64_t depth = graph[scores.inputs[0]].shape.back();
  return scores.precision == Precision::F16 && result.storage.type == DataType::F16 && result.rank() <= 4 &&
         element_count(scores.shape) * depth * result.shape.back() > 0 && depth <= kMostFeatures &&
         result.shape.back() <= kMostFeatures && result.shape.back() % 8 == 0 &&
         std::ranges::all_of(std::array{scores.inputs[0], scores.inputs[1], result.inputs[1]}, has_every_head);
}

std::vector<Configuration> attention_tiles(const Problem& problem) {
  if (!has_tile_machine(problem.device, problem.options) || !operands_of(problem.graph, problem.region)) return {};
  return {{.name = "wgmma attention", .arithmetic = Precision::F16, .generate = attention_layer}};
}

}  // namespace infer
