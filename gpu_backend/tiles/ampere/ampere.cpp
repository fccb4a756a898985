#include "gpu_backend/tiles/ampere/ampere.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "embedded/ampere_attention.hpp"
#include "embedded/ampere_group.hpp"
#include "embedded/ampere_loads.hpp"
#include "embedded/ampere_product.hpp"
#include "embedded/ampere_product_loads.hpp"
#include "embedded/ampere_product_results.hpp"
#include "embedded/ampere_strips.hpp"
#include "embedded/attention_record.hpp"
#include "embedded/product_record.hpp"
#include "embedded/product_results.hpp"
#include "gpu_backend/codegen/scalar.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"

namespace infer {
namespace {

constexpr int64_t kGroupsOnMultiprocessor = 2;
/// Two boxes of 8 x 16 pixels with the halo of a 3 x 3 window. The records and the vectors take the rest of 48 KB.
constexpr int64_t kRingBytes = 45 << 10;
constexpr int64_t kWarpColumns = 32;
constexpr int64_t kWarps = kWorkers / 32;

/// The blocks of 16 rows that each warp has.
int64_t row_blocks(const Tiling& tiling) {
  return tiling.most_rows / 16 * (tiling.width / kWarpColumns) * tiling.depth_warps / kWarps;
}
/// A warp with one slice of a small box has too little to do between two barriers.
int64_t entries_at_once(const Tiling& tiling) {
  return tiling.depth_warps == 4 && row_blocks(tiling) < 4 && !tiling.has_halo && Q("XG", 1) ? 128 / tiling.most_rows : 1;
}
int64_t ring_entries(const Tiling& tiling) { return std::min<int64_t>(kRingBytes / tiling.box_bytes, 3 + 2 * entries_at_once(tiling)); }

/// As many as the registers have room for, beside the sums.
int64_t held_slices(const ProductSizes& sizes, const Tiling& tiling) {
  const int64_t own = sizes.slices / tiling.depth_warps;
  if (own == 3 || (tiling.depth_warps == 1 && sizes.steps() == 1 && own < 4)) return own;
  return row_blocks(tiling) == 4 ? (own == 1 ? Q("XH1", 3) : Q("XH", 2)) : 4;
}

/// A long box gains too little by it for the registers that it takes.
bool joins_boxes(const ProductSizes& sizes, const Tiling& tiling) {
  constexpr int64_t kMostSteps = 9;
  return tiling.depth_warps == 1 && tiling.most_rows == 128 && sizes.steps() <= Q("XJ", kMostSteps);
}

/// In cycles of a multiprocessor, which `sharing` groups keep busy.
double box_time(const ProductSizes& sizes, const Tiling& tiling, double sharing) {
  const double kBytesPerCycle = Q("XBW", 26);
  const double kLatency = Q("XLAT", 700);
  const double kCyclesPerLoad = Q("XLOAD", 150);
  const double kCyclesPerBlock = Q("XBLK", 250);
  const double kCyclesPerRound = Q("XRND", 80);
  const auto blocks = static_cast<double>(row_blocks(tiling));
  const auto slices = static_cast<double>(sizes.steps() * sizes.slices / tiling.depth_warps);
  const auto loads = static_cast<double>(source_loads(sizes, tiling));
  const double sources = loads * static_cast<double>(source_bytes(sizes, tiling) * sizes.slices / 4);
  const auto weights = static_cast<double>(sizes.steps() * tiling.step_bytes);

  // Rows and weights pass through the cache, 128 bytes a cycle, which takes longer than to multiply them.
  const double summing = slices * kWarps * (blocks * 4.5 + 9) + (sources + weights) / 128 + loads * kCyclesPerLoad / 2;
  const double waiting = kLatency * std::max(loads / static_cast<double>(ring_entries(tiling) - 1),
                                             slices / static_cast<double>(held_slices(sizes, tiling)));
  const double alone = slices * (blocks * 40 + 30) + loads * kCyclesPerLoad;
  const auto depth = static_cast<double>(tiling.depth_warps);
  const double finishing = std::max(blocks / depth, 1.0) * kCyclesPerBlock + std::log2(depth) * (blocks + 1) * kCyclesPerRound;
  return std::max({summing * sharing, (sources + weights) / kBytesPerCycle * sharing, waiting, alone}) + finishing;
}

/// Joins boxes, and estimates the time.
void choose_boxes(const ProductSizes& sizes, Tiling& tiling, int64_t groups) {
  const double kCyclesPerTile = Q("XTILE", 3000);
  const double kLongestTileCycles = Q("XLONG", 20000);
  const double kFewestWaves = Q("XWAV", 2);
  tiling.boxes = 1;
  const int64_t boxes = tile_count(sizes, tiling);
  // Groups claim tiles whether or not their neighbours are busy, so even a few tiles meet.
  const double sharing = std::min(1 + Q("XSH", 2) * static_cast<double>(boxes) / static_cast<double>(groups), 2.0);
  const double box = box_time(sizes, tiling, sharing);
  if (joins_boxes(sizes, tiling)) {
    const int64_t most = std::min<int64_t>(kLongestTileCycles / box, boxes / (kFewestWaves * groups));
    tiling.boxes = even_part(ceil_div(sizes.extents[kX], tiling.box[kX]), std::max<int64_t>(most, 1));
  }
  // With more than half of the groups, tiles wait to be claimed until the layer before is done.
  const double claiming = Q("XSET", 2500) * std::clamp(2 * static_cast<double>(boxes) / static_cast<double>(groups) - 1, 0.0, 1.0);
  tiling.cycles = claiming + cycles_in_waves(sizes, tiling, box * static_cast<double>(tiling.boxes) + kCyclesPerTile, groups);
}

std::vector<Tiling> ampere_tilings(const PixelProduct& product, int64_t groups) {
  struct Form {
    int64_t most_rows;
    int64_t width;
    int64_t depth_warps;
  };
  constexpr std::array kForms{Form{128, 128, 1}, Form{128, 64, 1}, Form{128, 64, 2}, Form{128, 32, 1}, Form{128, 32, 4},
                              Form{64, 128, 1},  Form{64, 128, 2}, Form{64, 64, 1},  Form{64, 64, 4},  Form{64, 32, 4},
                              Form{32, 128, 1},  Form{32, 64, 4},  Form{32, 32, 4}};
  const ProductSizes sizes = product.typical_sizes();
  const int64_t columns = sizes.extents[kChannel];
  std::vector<Tiling> tilings;
  for (const auto& [most_rows, width, depth_warps] : kForms) {
    if (sizes.groups > 1 ? columns % width != 0 : width >= 2 * round_up(columns, kWarpColumns)) continue;
    if (sizes.slices % depth_warps != 0) continue;
    for (const bool has_halo : {false, true}) {
      std::optional<Tiling> tiling = with_best_box(sizes, {.width = width,
                                                           .has_halo = has_halo,
                                                           .box_bytes = kRingBytes / 2,
                                                           .depth_warps = depth_warps,
                                                           .most_rows = most_rows});
      if (!tiling) continue;
      tiling->box_bytes = has_halo ? source_bytes(sizes, *tiling) : most_rows * kRowBytes;
      tiling->step_bytes = sizes.slices * kSliceBytes * width;
      choose_boxes(sizes, *tiling, groups);
      tilings.push_back(*tiling);
    }
  }
  return tilings;
}

Tiling refitted_on_ampere(const Tiling& tiling, const ProductSizes& sizes, int64_t groups) {
  Tiling refitted = with_best_box(sizes, tiling).value_or(tiling);
  choose_boxes(sizes, refitted, groups);
  return refitted;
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
  snippet.define("DEPTH_WARPS", plan.tiling.depth_warps);
  snippet.define("HELD_SLICES", held_slices(sizes, plan.tiling));
  snippet.define("JOINS_BOXES", joins_boxes(sizes, plan.tiling) ? 1 : 0);
  snippet.define("HAS_TAPS", source_loads(sizes, plan.tiling) != sizes.chunks ? 1 : 0);
  const Extent pixel_bytes = plan.product.source().extents[kChannel] * size_of(plan.product.type());
  snippet.define("HAS_WHOLE_PARTS", surely_multiple(pixel_bytes, kOriginBytes) ? 1 : 0);
  snippet.define("ENTRIES", ring_entries(plan.tiling));
  snippet.define("ENTRIES_AT_ONCE", entries_at_once(plan.tiling));
  snippet.define("ENTRY_BYTES", plan.tiling.box_bytes);
  snippet.define("SOURCE_ELEMENT_BYTES", size_of(plan.product.type()));
  snippet.definitions["MULTIPLY(sums, left, right)"] = multiplication(graph, plan.product);
  snippet.text += kAmpereProductSource;
  snippet.text += kAmpereProductResultsSource;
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
