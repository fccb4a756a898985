#include "gpu_backend/tiles/ampere/ampere.hpp"

#include <algorithm>

#include "embedded/ampere_attention.hpp"
#include "embedded/ampere_group.hpp"
#include "embedded/ampere_loads.hpp"
#include "embedded/ampere_product.hpp"
#include "embedded/ampere_product_loads.hpp"
#include "embedded/ampere_strips.hpp"
#include "embedded/attention_record.hpp"
#include "embedded/product_record.hpp"
#include "embedded/product_results.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"

namespace infer {
namespace {

constexpr int64_t kGroupsOnMultiprocessor = 2;
/// Two boxes of 8 x 16 pixels with the halo of a 3 x 3 window. The records and the tables of rows take the rest of 48
/// KB.
constexpr int64_t kRingBytes = 45 << 10;
constexpr int64_t kWarpColumns = 32;
constexpr int64_t kWarps = kWorkers / 32;

/// The blocks of 16 rows that each warp has.
int64_t row_blocks(const Tiling& tiling) { return tiling.most_rows / 16 * (tiling.width / kWarpColumns) / kWarps; }
int64_t ring_entries(const Tiling& tiling) { return std::min<int64_t>(kRingBytes / tiling.box_bytes, 4); }

/// In cycles of a multiprocessor, whose other group is as busy.
void estimate_cycles(const ProductSizes& sizes, Tiling& tiling, int64_t groups) {
  constexpr int64_t kBytesPerCycle = 20;
  constexpr int64_t kLatency = 600;
  constexpr int64_t kCyclesPerTile = 2500;
  const int64_t sharing = tile_count(sizes, tiling) * kGroupsOnMultiprocessor > groups ? kGroupsOnMultiprocessor : 1;
  const int64_t loads = source_loads(sizes, tiling);
  // For each slice a warp moves its rows and its weights through the cache, which takes longer than to multiply them.
  const int64_t copying = loads * source_bytes(sizes, tiling) / kRowBytes * 2;
  const int64_t summing = (sizes.steps() * sizes.slices * kWarps * (row_blocks(tiling) * 6 + 8) + copying) * sharing;
  const int64_t moving = (loads * source_bytes(sizes, tiling) * sizes.slices / 4 + sizes.steps() * tiling.step_bytes) /
                         kBytesPerCycle * sharing / 2;
  const int64_t waiting = std::max(loads * kLatency / (ring_entries(tiling) - 1), sizes.steps() * kLatency / 2);
  const int64_t tile = std::max({summing, moving, waiting}) + kCyclesPerTile + row_blocks(tiling) * 300;
  tiling.cycles = cycles_in_waves(sizes, tiling, static_cast<double>(tile), groups);
}

std::vector<Tiling> ampere_tilings(const PixelProduct& product, int64_t groups) {
  const ProductSizes sizes = product.typical_sizes();
  std::vector<Tiling> tilings;
  for (const auto& [most_rows, width] : {std::pair(128, 128), {128, 64}, {128, 32}, {64, 128}, {64, 64}, {32, 128}}) {
    const int64_t columns = sizes.extents[kChannel];
    if (sizes.groups > 1 ? columns % width != 0 : width >= 2 * round_up(columns, kWarpColumns)) continue;
    for (const bool has_halo : {false, true}) {
      std::optional<Tiling> tiling = with_best_box(
          sizes, {.width = width, .has_halo = has_halo, .box_bytes = kRingBytes / 2, .most_rows = most_rows});
      if (!tiling) continue;
      tiling->box_bytes = has_halo ? source_bytes(sizes, *tiling) : most_rows * kRowBytes;
      tiling->step_bytes = sizes.slices * kSliceBytes * width;
      estimate_cycles(sizes, *tiling, groups);
      tilings.push_back(*tiling);
    }
  }
  return tilings;
}

Tiling refitted_on_ampere(const Tiling& tiling, const ProductSizes& sizes, int64_t /*groups*/) {
  return with_best_box(sizes, tiling).value_or(tiling);
}

std::string_view objection_on_ampere(const Graph& graph, ValueId product, int capability) {
  const Contraction problem(graph, product);
  if (capability < 80 && graph[product].precision != Precision::F16) return "this GPU's tensor cores need f16";
  if (!PixelProduct::packs_weights(graph, product)) return "both of its operands are computed";
  const bool has_groups = graph[product].is<Conv>() && problem.batches() > 1;
  if (has_groups && (has_small_groups(graph, product) || problem.columns() % kWarpColumns != 0)) {
    return "no tile is as wide as its groups";
  }
  return "";
}

/// As a warp reads them straight into registers: all the steps of its 32 columns, 16 bytes for each lane at a time. The
/// columns are shuffled so that a lane's sums are those of eight neighbours.
Layout weights_in_fragments(const Graph& /*graph*/, const PixelProduct& product, const Tiling& /*tiling*/) {
  std::vector<Layout::Level> levels = product.weight_steps();
  const int outputs = levels[0].axis;
  const int inputs = levels[1].axis;
  const int64_t word = 4 / size_of(product.type());
  levels.insert(levels.end(), {{inputs, product.typical_sizes().slices},
                               {outputs, 2, 4},
                               {outputs, 4, 8},
                               {outputs, 2, 1},
                               {inputs, 4, word},
                               {outputs, 2, 2},
                               {inputs, 2, 4 * word},
                               {inputs, word}});
  return Layout(levels);
}

std::string multiplication(const Graph& graph, const PixelProduct& product) {
  if (product.type() == DataType::F16) return "multiply_halves(sums, left, right)";
  if (product.type() == DataType::F32)
    return R"(MULTIPLY_IN_WARP("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", sums, left, right))";
  return fmt::format(R"(MULTIPLY_IN_WARP("m16n8k32.row.col.s32.{}8.{}8.s32", "+r", sums, left, right))",
                     ptx_sign(product.type()), ptx_sign(PixelProduct::factor_type(graph, product.product(), 1)));
}

void load_by_workers(TileLayer& layer) {
  static const auto kKind = std::make_shared<const TileKind>(
      TileKind{"product", {kProductRecordSource, kProductResultsSource, kAmpereProductLoadsSource}});
  layer.kind = kKind;
  layer.snippet.define("VECTORS", std::ssize(layer.vectors));
}

void write_ampere_strips(TileLayer& layer, const ProductPlan& /*plan*/) {
  load_by_workers(layer);
  layer.snippet.text += kAmpereStripsSource;
}

void write_ampere_product(TileLayer& layer, const Graph& graph, const ProductPlan& plan) {
  load_by_workers(layer);
  Snippet& snippet = layer.snippet;
  snippet.define("ROW_BLOCKS", row_blocks(plan.tiling));
  const ProductSizes sizes = plan.product.typical_sizes();
  snippet.define("HAS_TAPS", source_loads(sizes, plan.tiling) != sizes.chunks ? 1 : 0);
  snippet.define("ENTRIES", ring_entries(plan.tiling));
  snippet.define("ENTRY_BYTES", plan.tiling.box_bytes);
  snippet.define("SOURCE_ELEMENT_BYTES", size_of(plan.product.type()));
  snippet.definitions["MULTIPLY(sums, left, right)"] = multiplication(graph, plan.product);
  snippet.text += kAmpereProductSource;
}

void write_ampere_attention(TileLayer& layer, const AttentionPlan& /*plan*/) {
  static const auto kKind = std::make_shared<const TileKind>(TileKind{"attention", {kAttentionRecordSource}});
  layer.kind = kKind;
  layer.snippet.text += kAmpereAttentionSource;
}

std::string start_with_ring(std::span<const TileLayer* const> /*layers*/) {
  return fmt::format("#define RING_BYTES {}\n{}", kRingBytes, kAmpereLoadsSource);
}

/// The assembler then keeps to the registers that let two groups share a multiprocessor.
std::string ask_for_two_groups(std::string ptx) {
  if (ptx.find("// one group") != std::string::npos) return ptx;
  return ptx.insert(place_in_ptx(ptx, fmt::format(".reqntid {}", kWorkers)),
                    fmt::format(".minnctapersm {}\n", kGroupsOnMultiprocessor));
}

}  // namespace

const Architecture& ampere_architecture() {
  static const Architecture kAmpere{
      .name = "mma tiles",
      .groups_on_multiprocessor = kGroupsOnMultiprocessor,
      .group_size = kWorkers,
      .scratch = {.bytes = kRingBytes, .registers = 64},
      .program = {start_with_ring, [] { return std::string(kAmpereGroupSource); }, ask_for_two_groups, false},
      .products = {objection_on_ampere, ampere_tilings, refitted_on_ampere, weights_in_fragments, write_ampere_product},
      .strips = {.source_bytes = 32 << 10,
                 .page_bytes = 16,
                 .weight_bytes = kRingBytes - (32 << 10),
                 .result_bytes = 32 << 10,
                 .joins_boxes = false,
                 .write_work = write_ampere_strips},
      .attention = {.most_features = 128, .block_bytes = 8 << 10, .write_work = write_ampere_attention},
      .recurrence = {.most_units = 16, .most_weights = 8 << 10}};
  return kAmpere;
}

}  // namespace infer
