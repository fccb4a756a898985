#include "gpu_backend/tiles/hopper/hopper.hpp"

#include <algorithm>

#include "embedded/attention_record.hpp"
#include "embedded/hopper_attention.hpp"
#include "embedded/hopper_attention_loads.hpp"
#include "embedded/hopper_instructions.hpp"
#include "embedded/leader.hpp"
#include "embedded/pipeline.hpp"
#include "embedded/roles.hpp"
#include "embedded/tensor_maps.hpp"
#include "gpu_backend/tiles/attention/attention_plan.hpp"
#include "gpu_backend/tiles/hopper/multiply.hpp"

namespace infer {
namespace {

/// The workers, and a warp for each of the four other roles.
constexpr int64_t kAllRoles = kWorkers + 128;

std::string start_with_rings(std::span<const TileLayer* const> layers) {
  int64_t columns = kBlockColumns;
  for (const TileLayer* layer : layers) columns = std::max(columns, layer->vector_columns);
  // What local memory leaves is cache, which bounds the loads in flight of tiles that load for themselves.
  const bool uses_rings = std::ranges::any_of(layers, [](const TileLayer* layer) { return layer->kind->has_loaders; });
  return fmt::format(
      "#define PAGE_BYTES {}\n#define SOURCE_PAGES {}\n#define WEIGHT_PAGES {}\n#define RESULT_BYTES {}\n"
      "#define VECTOR_BYTES {}\n#define USES_RINGS {:d}\n{}{}{}",
      kPageBytes, columns > kBlockColumns ? kSourcePages : kSourcePages + 1, uses_rings ? kWeightPages : 1,
      uses_rings ? 2 * kPageBytes : kRowBytes, columns * 4, uses_rings, kHopperInstructionsSource, kPipelineSource,
      kLeaderSource);
}

/// Gives it the target sm_90a, and uncovers the instructions that need that.
std::string retarget_to_sm_90a(std::string ptx) {
  constexpr std::string_view kTarget = ".target sm_90";
  constexpr std::string_view kMark = "//90a ";
  ptx.insert(place_in_ptx(ptx, kTarget) + kTarget.size(), "a");
  // Registers can only move between warps if the assembler knows that a group has them all.
  ptx.insert(place_in_ptx(ptx, fmt::format(".reqntid {}", kAllRoles)), ".minnctapersm 1\n");
  for (size_t mark = place_in_ptx(ptx, kMark); mark != std::string::npos; mark = ptx.find(kMark, mark)) {
    ptx.replace(mark, kMark.size(), kMark.size(), ' ');
  }
  return ptx;
}

void write_hopper_attention(TileLayer& layer, const AttentionPlan& plan) {
  static const auto kKind = std::make_shared<const TileKind>(
      TileKind{"attention", {kAttentionRecordSource, kHopperAttentionLoadsSource}, true});
  layer.kind = kKind;
  define_multiply(layer.snippet, "SCORE", {.width = plan.key_block, .form = Multiplication::Right::Columns});
  define_multiply(layer.snippet, "ADD_VALUES",
                  {.width = plan.values.extents[kChannel],
                   .form = Multiplication::Right::Steps,
                   .block_bytes = plan.tile_images * plan.key_block * kRowBytes,
                   .holds_left = true});
  layer.snippet.text += kHopperAttentionSource;
}

}  // namespace

const Architecture& hopper_architecture() {
  static const Architecture kHopper{
      .name = "wgmma",
      .groups_on_multiprocessor = 1,
      .group_size = kAllRoles,
      .can_rehearse = true,
      .scratch = {.bytes = int64_t{kSourcePages} * kPageBytes, .registers = 128},
      .program = {start_with_rings, [] { return std::string(kRolesSource) + kTensorMapsSource; }, retarget_to_sm_90a,
                  true},
      .products = hopper_products(),
      .strips = hopper_strips(),
      // The ring then holds two blocks of keys and two of values.
      .attention = {.most_features = 256,
                    .most_features_of_two_halves = 256,
                    .block_bytes = int64_t{2} * kPageBytes,
                    .most_keys_at_once = 256,
                    .write_work = write_hopper_attention},
      .recurrence = {.most_units = 32, .most_weights = 16 << 10}};
  return kHopper;
}

}  // namespace infer
