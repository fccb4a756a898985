#include <algorithm>
#include <numbers>

#include "embedded/softmax.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "gpu_backend/tiles/attention/attention_plan.hpp"
#include "gpu_backend/tiles/families.hpp"

namespace infer {
namespace {

/// Where a mask does nothing but hide the other places, as a causal one does. It then need not be read.
std::optional<Condition> visible_places(const Masking& masking) {
  if (masking.inside != Masking::Effect::Scales || masking.outside != Masking::Effect::Hides) return std::nullopt;
  Condition visible = masking.condition;
  for (auto& [index, extent] : visible) {
    if (index.range().low < -INT32_MAX || index.range().high >= INT32_MAX) return std::nullopt;
    if (surely_less(INT32_MAX, extent)) extent = INT32_MAX;
  }
  return visible;
}

/// Adds OWN(logits) to the snippet, or OWN(last_logits) for a block that hangs over the keys. Returns what that reads:
/// a mask, say.
std::vector<Access> write_logits(const Problem& problem, const AttentionPlan& plan, ValueId logits, bool hangs_over,
                                 Snippet& snippet) {
  const Extents& shape = problem.graph[plan.attention.scores].shape;
  Emitter emitter(problem.graph, problem.region, FunctionAccuracy::OfHalves);
  SourceWriter& source = emitter.source();
  const Index pair = source.variable("pair", shape.back() / 2 + (hangs_over ? 128 : 0));
  // Rows past the end repeat the last, so that a mask for all rows is read once.
  const Index query = source.clamped_variable("query", shape.end()[-2]);
  const Index image = source.clamped_variable("image", plan.images);
  source.variable("0", 1);
  const Index head = source.variable("head", plan.heads);
  const auto place_of = [&](int lane) { return Coordinates{pair * 2 + lane, query, image, 0, head}; };
  Names names;
  if (const std::optional<Condition> visible = visible_places(plan.masking)) {
    for (const int lane : {0, 1}) {
      const std::string is_visible = source.format(substitute(*visible, place_of(lane)));
      names.push_back(fmt::format("{} ? scores.s{} * CLEAR_SCALE : -INFINITY", is_visible, lane));
    }
  } else {
    Points points;
    for (const int lane : {0, 1}) {
      const Condition guard = hangs_over ? inside({pair}, {(shape.back() + 1 - lane) / 2}) : Condition{};
      points.push_back({plan.position(place_of(lane)), guard});
      emitter.bind(plan.attention.scores, points.back().position, fmt::format("scores.s{}", lane));
    }
    names = emitter.values(logits, points);
  }
  snippet.text += fmt::format(
      "INLINE float2 OWN({4})(float2 scores, {0} pair, {0} query, {0} image, {0} head, PARAMETERS) {{\n{1}  return "
      "(float2)({2}, {3});\n}}\n",
      source.index_type(), source.text(), names[0], names[1], hangs_over ? "last_logits" : "logits");
  return varying_accesses(problem.graph, emitter.accesses());
}

TileLayer attention_layer(const Problem& problem) {
  AttentionPlan plan = plan_attention(problem).value();
  TileLayer layer{.snippet = snippet_with_operands(problem.graph, problem.region)};
  Snippet& snippet = layer.snippet;
  take_pointers_from_layer(snippet, problem.graph, problem.region);

  // A scale alone costs nothing, as part of the factor that every exponent needs.
  const Masking& masking = plan.masking;
  const bool only_scales = masking.condition.empty() && masking.inside == Masking::Effect::Scales && masking.scale > 0;
  const ValueId logits = only_scales ? plan.attention.scores : plan.attention.logits;
  const Extent keys = plan.keys.extents[kX];
  const bool has_one_block = surely_at_most(keys, plan.key_block);
  const bool fills_blocks = !keys.is_open() && keys % plan.key_block == 0;
  plan.accesses = write_logits(problem, plan, logits, !fills_blocks, snippet);
  // A check gives each element an address of its own, which is too slow for any but the last block.
  const bool has_both = !fills_blocks && !has_one_block && !plan.accesses.empty();
  if (has_both) write_logits(problem, plan, logits, false, snippet);
  snippet.define("HAS_LOGITS", fills_blocks || has_both ? 1 : 0);
  snippet.define("HAS_LAST_LOGITS", fills_blocks ? 0 : 1);
  snippet.definitions["CLEAR_SCALE"] = literal(DataType::F32, only_scales ? 1.0 : masking.scale);
  snippet.definitions["TO_EXPONENT"] = literal(DataType::F32, (only_scales ? masking.scale : 1) * std::numbers::log2e);
  snippet.define("ZEROES_HIDDEN_ROWS", plan.attention.zeroes_hidden_rows ? 1 : 0);
  snippet.define("HAS_ONE_BLOCK", has_one_block ? 1 : 0);
  // Even a full block checks its last eight keys. With no check left, the assembler no longer sees that a warp stays
  // together, and all the program's tiles lose their uniform registers.
  snippet.define("SURE_KEYS", keys.is_open() ? 0 : (keys.typical() - 1) % plan.key_block / 8 * 8);
  snippet.define("SLICES", ceil_div(plan.keys.extents[kChannel], 16));
  snippet.define("WIDTH", plan.values.extents[kChannel]);
  snippet.text += kSoftmaxSource;
  const auto with_block = [&](TileLayer other, int64_t block) {
    AttentionPlan own = plan;
    own.key_block = block;
    own.tile_images = plan.images_with(block);
    other.snippet.define("KEY_BLOCK", block);
    other.snippet.define("IMAGES", own.tile_images);
    architecture_of(problem.device).attention.write_work(other, own);
    return other;
  };
  for (const int64_t block : plan.smaller_blocks) layer.alternatives.push_back(with_block(layer, block).snippet);
  layer = with_block(layer, plan.key_block);
  plan.groups = tile_groups(problem.device);
  layer.plan = std::make_shared<const AttentionPlan>(std::move(plan));
  return layer;
}

}  // namespace

bool fits_attention_tiles(const Graph& graph, const Attention& attention, const DeviceInfo& device) {
  const int64_t most_features = architecture_of(device).attention.most_features;
  const Node& scores = graph[attention.scores];
  const Node& result = graph[attention.result];
  const Extent depth = graph[scores.inputs[0]].shape.back();
  const Extent width = result.shape.back();
  return scores.precision == Precision::F16 && result.storage.type == DataType::F16 && result.rank() == scores.rank() &&
         std::equal(scores.shape.begin(), scores.shape.end() - 1, result.shape.begin()) &&
         element_count(scores.shape) * depth * width > 0 && surely_at_most(depth, most_features) &&
         surely_at_most(width, most_features);
}

bool suits_attention_tiles(const Graph& graph, const Attention& attention, const DeviceInfo& device) {
  const Extent width = graph[attention.result].shape.back();
  if (!fits_attention_tiles(graph, attention, device) || width % kHeadMultiple != 0) return false;
  // A guard on the remainder does not tell `box_up` that the result's rows are aligned. The kernel pins it anyway.
  static_cast<void>(int64_t{width});
  return true;
}

std::vector<Configuration> attention_tiles(const Problem& problem) {
  if (!may_be_tiles(problem) || !plan_attention(problem)) return {};
  return {{.name = attention_name(problem.device), .arithmetic = Precision::F16, .generate = attention_layer}};
}

}  // namespace infer
