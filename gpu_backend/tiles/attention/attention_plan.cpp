#include "gpu_backend/tiles/attention/attention_plan.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "gpu_backend/tiles/families.hpp"

namespace infer {

namespace records {
#include "gpu_backend/tiles/attention/attention_record.cl"
}  // namespace records

namespace {

std::optional<BoxedTensor> tokens_of(const Graph& graph, const AttentionPlan& plan, ValueId value, bool is_transposed) {
  const Extents& shape = graph[value].shape;
  Extents extents{shape.back(), shape.end()[-2], plan.images, 1, plan.heads};
  if (is_transposed) std::swap(extents[kChannel], extents[kX]);
  return box_up(graph, value, DataType::F16, extents, [&](const Coordinates& place) {
    Coordinates position = plan.position(place);
    if (is_transposed) std::swap(position.back(), position.end()[-2]);
    return broadcast_position(position, shape);
  });
}

void choose_blocks(AttentionPlan& plan, const DeviceInfo& device) {
  plan.key_boxes = ceil_div(plan.keys.extents[kChannel], kBlockColumns);
  plan.value_boxes = ceil_div(plan.values.extents[kChannel], kBlockColumns);
  const int64_t boxes = std::max(plan.key_boxes, plan.value_boxes);
  const Extent queries = plan.queries.extents[kX];
  plan.has_one_half =
      !surely_at_most(plan.keys.extents[kChannel], architecture_of(device).attention.most_features_of_two_halves);
  const bool gains_by_pairs =
      boxes == 1 && plan.images.typical() > 1 && (plan.images * plan.heads).typical() > tile_groups(device);
  plan.tile_images = gains_by_pairs && surely_at_most(queries, kHalfRows) ? 2 : 1;
  const int64_t most = architecture_of(device).attention.block_bytes / kRowBytes /
                       static_cast<int64_t>(std::bit_ceil<uint64_t>(boxes * plan.tile_images));
  const Extent keys = plan.keys.extents[kX];
  const int64_t count = keys.is_open() ? std::min(keys.range().high, most) : keys.typical();
  plan.key_block = round_up(even_part(count, most), 16);
  if (!keys.is_open()) {
    // Smaller blocks pay only where a tile can skip some.
    const bool may_skip = !plan.masking.condition.empty();
    if (boxes * plan.tile_images == 1 && !may_skip && count <= architecture_of(device).attention.most_keys_at_once)
      plan.key_block = round_up(count, 16);
    return;
  }
  // Each is one more function to build.
  constexpr int64_t kStep = 32;
  const int64_t least =
      round_up(keys.range().low > most ? most / 2 + 1 : std::max<int64_t>(keys.range().low, 1), kStep);
  for (int64_t block = least; block < plan.key_block; block += kStep) plan.smaller_blocks.push_back(block);
  // A text that fits a small block then has few queries too.
  if (gains_by_pairs && surely_equal(queries, keys) && surely_at_most(keys, plan.key_block))
    plan.most_paired_keys = std::min<int64_t>(kHalfRows, most / 2);
}

/// Gives a tile the blocks of keys that its queries see.
void choose_keys(records::AttentionTile& own, const Masking& masking, std::array<Range, 5> place) {
  const auto effect_on = [&](uint32_t block) {
    place[kChannel] = {int64_t{block} * own.key_block, std::min<int64_t>((block + 1L) * own.key_block, own.keys) - 1};
    return masking.effect_within(place);
  };
  own.first_block = 0;
  own.end_block = ceil_div(own.keys, own.key_block);
  // One block stays even if it is hidden.
  while (own.end_block > 1 && effect_on(own.end_block - 1) == Masking::Effect::Hides) --own.end_block;
  while (own.first_block + 1 < own.end_block && effect_on(own.first_block) == Masking::Effect::Hides) ++own.first_block;
  own.first_clear = own.first_block;
  while (own.first_clear < own.end_block && effect_on(own.first_clear) != Masking::Effect::Scales) ++own.first_clear;
  own.end_clear = own.first_clear;
  while (own.end_clear < own.end_block && effect_on(own.end_clear) == Masking::Effect::Scales) ++own.end_clear;
}

/// The last blocks of a tile take all the paths of its function: the first block's, a clear one's and a masked one's.
records::Tile rehearsal_of(records::Tile tile, records::AttentionTile own, int64_t queries) {
  constexpr uint32_t kBlocks = 3;
  own.first_block = own.end_block - std::min(own.end_block - own.first_block, kBlocks);
  own.key_origin = own.value_origin = kOriginOfZeros;
  set_own(tile, own);
  tile.results.first.x = static_cast<int32_t>(queries);
  return tile;
}

}  // namespace

Coordinates AttentionPlan::position(const Coordinates& place) const {
  Coordinates position = unflatten(place[kBatch], {leading.begin() + (has_images ? 1 : 0), leading.end()});
  if (has_images) position.insert(position.begin(), place[kImage]);
  position.insert(position.end(), {place[kX], place[kChannel]});
  return position;
}

std::optional<AttentionPlan> plan_attention(const Problem& problem) {
  const Graph& graph = problem.graph;
  const ValueId root = problem.region.root;
  const std::optional<Attention> attention = match_attention(graph, root);
  if (problem.region.products.size() != 2 || !attention) return std::nullopt;
  const Node& scores = graph[attention->scores];
  AttentionPlan plan{.attention = *attention, .leading = {scores.shape.begin(), scores.shape.end() - 2}};
  for (const bool has_images : {!plan.leading.empty(), false}) {
    plan.has_images = has_images;
    plan.images = has_images ? plan.leading[0] : Extent(1);
    plan.heads = element_count(std::span(plan.leading).subspan(has_images ? 1 : 0));
    const auto queries = tokens_of(graph, plan, scores.inputs[0], false);
    const auto keys = tokens_of(graph, plan, scores.inputs[1], true);
    const auto values = tokens_of(graph, plan, graph[root].inputs[1], false);
    const auto results = tokens_of(graph, plan, root, false);
    if (!queries || !keys || !values || !results) continue;
    std::tie(plan.queries, plan.keys, plan.values, plan.results) = std::tie(*queries, *keys, *values, *results);
    const Coordinates place = coordinates_of({scores.shape.back(), scores.shape.end()[-2], plan.images, 1, plan.heads});
    plan.masking = masking_of(graph, *attention, plan.position(place));
    choose_blocks(plan, problem.device);
    return plan;
  }
  return std::nullopt;
}

TileSet cut_tiles(const AttentionPlan& plan, SymbolValues values) {
  const SizedTensor queries(plan.queries, values);
  const SizedTensor keys(plan.keys, values);
  const SizedTensor mixed(plan.values, values);
  const SizedTensor results(plan.results, values);
  const Masking masking = plan.masking.at(values);
  const std::vector<Access> accesses = accesses_at(plan.accesses, values);
  const int64_t images = plan.images.at(values);
  const int64_t heads = plan.heads.at(values);
  const int64_t count = plan.queries.extents[kX].at(values);

  // Half of the workers are quicker than all, as long as there are multiprocessors to spare.
  const bool is_small = plan.has_one_half || images * heads * ceil_div(count, kHalfRows) <= plan.groups;
  const int64_t even_rows = round_up(even_part(count, is_small ? kHalfRows : 2 * kHalfRows), 8);
  const int64_t key_count = plan.keys.extents[kX].at(values);
  const auto smaller = std::ranges::lower_bound(plan.smaller_blocks, even_part(key_count, plan.key_block));
  const int64_t key_block = smaller != plan.smaller_blocks.end() ? *smaller : plan.key_block;
  const int64_t tile_images = plan.images_with(key_block);
  const int64_t rows = tile_images == 2 ? kHalfRows : even_rows;
  TileSet set;
  if (smaller != plan.smaller_blocks.end()) set.alternative = smaller - plan.smaller_blocks.begin();
  queries.map(set, records::QUERY_MAP, {1, 2 * kHalfRows / tile_images, tile_images, 1});
  keys.map(set, records::KEY_MAP, {1, key_block, tile_images, 1});
  mixed.map(set, records::VALUE_MAP, {1, key_block, tile_images, 1});
  results.map(set, records::RESULT_MAP, {1, rows, tile_images, 1});

  records::AttentionTile own{};
  own.keys = key_count;
  own.key_block = key_block;
  own.key_bytes = tile_images * key_block * kRowBytes;
  own.key_boxes = plan.key_boxes;
  own.value_boxes = plan.value_boxes;
  own.halves = ceil_div(rows * tile_images, kHalfRows);
  records::Tile tile{
      .results = {.box_width = 1, .boxes = 1, .slots = own.value_boxes, .slot_columns = kBlockColumns, .is_staged = 1}};
  const Shape counts{ceil_div(images, tile_images), ceil_div(count, rows), heads};
  tile.is_eager = own.keys <= 2 * own.key_block && has_many_waves(element_count(counts), plan.groups) ? 1 : 0;
  Shape numbers(counts.size());
  int64_t all_blocks = 0;
  int64_t most_blocks = 0;
  do {
    const int64_t head = numbers[2];
    const Range tokens{numbers[1] * rows, std::min((numbers[1] + 1) * rows, count) - 1};
    const Range own_images{numbers[0] * tile_images, std::min((numbers[0] + 1) * tile_images, images) - 1};
    std::array place{Range{0, own.keys / 2}, tokens, own_images, Range{}, Range{head, head}};
    own.head = head;
    own.query_origin = queries.origin(head);
    own.key_origin = keys.origin(head);
    own.value_origin = mixed.origin(head);
    choose_keys(own, masking, place);
    set_own(tile, own);
    tile.results.first = {0, static_cast<int32_t>(tokens.low), static_cast<int32_t>(own_images.low), 0,
                          results.origin(head)};
    set.tiles.push_back(tile);

    const Range features{0, INT32_MAX};
    const Range seen{int64_t{own.first_block} * own.key_block, int64_t{own.end_block} * own.key_block - 1};
    for (const SizedTensor* tensor : {&queries, &results}) tensor->touch(set, {features, tokens, own_images}, head);
    for (const SizedTensor* tensor : {&keys, &mixed}) tensor->touch(set, {features, seen, own_images}, head);
    set.touch(accesses, place);
    all_blocks += own.end_block - own.first_block;
    most_blocks = std::max<int64_t>(most_blocks, own.end_block - own.first_block);
  } while (next_position(numbers, counts));
  // A mask might gather by what is not yet written.
  if (accesses.empty()) set.rehearsal = rehearsal_of(tile, own, count);
  // One wave of uneven tiles would put the groups out of step, and then no later layer's waves would end together.
  const int64_t tiles = std::ssize(set.tiles);
  set.ends_together = tiles <= plan.groups && 2 * most_blocks * tiles > 3 * all_blocks;
  return set;
}

}  // namespace infer
