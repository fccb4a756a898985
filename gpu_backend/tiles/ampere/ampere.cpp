#include "gpu_backend/tiles/ampere/ampere.hpp"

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
#include "gpu_backend/tiles/ampere/ampere_tilings.hpp"
#include "gpu_backend/tiles/attention/attention_plan.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"

namespace infer {
namespace {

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
  const Tiling& tiling = plan.tiling;
  const ProductSizes sizes = plan.product.typical_sizes();
  const InnerLoop loop(sizes, tiling);
  const Extent pixel_bytes = plan.product.source().extents[kChannel] * size_of(sizes.type);
  Snippet& snippet = layer.snippet;
  snippet.define("ROW_BLOCKS", loop.row_blocks);
  snippet.define("DEPTH_WARPS", tiling.depth_warps);
  snippet.define("STAGE_ACROSS", tiling.stage_across);
  snippet.define("STAGE_DOWN", tiling.stage_down);
  snippet.define("HELD_SLICES", loop.held_slices);
  snippet.define("ENTRIES", loop.entries);
  snippet.define("ENTRIES_AT_ONCE", loop.entries_at_once);
  snippet.define("ENTRY_BYTES", tiling.box_bytes);
  snippet.define("JOINS_BOXES", loop.joins_boxes ? 1 : 0);
  snippet.define("HAS_TAPS", source_loads(sizes, tiling) != sizes.chunks ? 1 : 0);
  snippet.define("HAS_WHOLE_PARTS", surely_multiple(pixel_bytes, kOriginBytes) ? 1 : 0);
  snippet.define("SOURCE_ELEMENT_BYTES", size_of(plan.product.type()));
  snippet.definitions["MULTIPLY(sums, left, right)"] = multiplication(graph, plan.product);
  snippet.text += kAmpereProductSource;
  snippet.text += kAmpereProductResultsSource;
}

void write_ampere_attention(TileLayer& layer, const AttentionPlan& plan) {
  static const auto kKind = std::make_shared<const TileKind>(TileKind{"attention", {kAttentionRecordSource}});
  layer.kind = kKind;
  layer.snippet.define("ALL_LOAD", plan.has_one_half ? 0 : 1);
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
      .attention = {.most_features = 128,
                    .most_features_of_two_halves = 64,
                    .block_bytes = 8 << 10,
                    .write_work = write_ampere_attention},
      .recurrence = {.most_units = 16, .most_weights = 8 << 10}};
  return kAmpere;
}

}  // namespace infer
