#include <algorithm>
#include <array>

#include "embedded/hopper_filter.hpp"
#include "embedded/hopper_moments.hpp"
#include "embedded/hopper_pooling.hpp"
#include "embedded/hopper_product.hpp"
#include "embedded/hopper_product_loads.hpp"
#include "embedded/hopper_strips.hpp"
#include "embedded/hopper_sums.hpp"
#include "embedded/hopper_windows.hpp"
#include "embedded/product_record.hpp"
#include "embedded/product_results.hpp"
#include "gpu_backend/tiles/hopper/hopper.hpp"
#include "gpu_backend/tiles/hopper/hopper_tilings.hpp"
#include "gpu_backend/tiles/hopper/multiply.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"

namespace infer {
namespace {

/// All the steps of one group, then those of the next. So a product whose depth is split into groups has the bytes of
/// the whole one.
std::optional<Layout> shared_squares(const PixelProduct& product) {
  const ProductSizes sizes = product.typical_sizes();
  if (!can_share_weights(product, sizes)) return std::nullopt;
  std::vector<Layout::Level> levels = product.weight_steps();
  const int outputs = levels[0].axis;
  const int inputs = levels[1].axis;
  levels.insert(levels.end(), {{outputs, shared_columns(sizes) / 8},
                               {inputs, sizes.slices},
                               {inputs, 2},
                               {outputs, 8},
                               {inputs, kSliceBytes / 2 / size_of(sizes.type)}});
  return Layout(levels);
}

/// As the weights will lie in their ring: all the steps of one tile's columns, then those of the next.
Layout weights_in_squares(const Graph& /*graph*/, const PixelProduct& product, const Tiling& tiling) {
  if (tiling.shares_weights) return shared_squares(product).value();
  const int64_t width = tiling.width;
  const ProductSizes sizes = product.typical_sizes();
  std::vector<Layout::Level> levels = product.weight_steps();
  const int outputs = levels[0].axis;
  const int inputs = levels[1].axis;
  if (!is_sliced(sizes)) levels.push_back({inputs, sizes.slices});
  // The tensor cores read squares of eight columns by 16 bytes.
  if (product.stages_bytes()) {
    // Of 16 columns, lane n has the sums of rows 2n, 2n + 1, 2n + 8 and 2n + 9. Those get the columns from 4n on, which
    // make a word.
    levels.insert(levels.end(), {{outputs, width / 16}, {outputs, 2, 2}, {inputs, 2}, {outputs, 4, 4}, {outputs, 2}});
  } else {
    levels.insert(levels.end(), {{outputs, width / 8}, {inputs, 2}, {outputs, 8}});
  }
  levels.push_back({inputs, kSliceBytes / 2 / size_of(sizes.type)});
  const Layout layout(levels);
  return sizes.diagonal == 0 ? layout
                             : layout.diagonal(sizes.diagonal, is_sliced(sizes) ? kSliceChannels : kBlockColumns);
}

void load_as_product(TileLayer& layer, const Tiling& tiling) {
  static const auto kKind = std::make_shared<const TileKind>(TileKind{
      "product", {kProductRecordSource, kProductResultsSource, kHopperProductLoadsSource, kHopperMomentsSource}, true});
  layer.kind = kKind;
  layer.vector_columns = std::max(layer.vector_columns, std::ssize(layer.vectors) * tiling.slot_columns);
}

void write_hopper_strips(TileLayer& layer, const ProductPlan& plan) {
  load_as_product(layer, plan.tiling);
  layer.snippet.text += kHopperStripsSource;
}

void write_hopper_product(TileLayer& layer, const Graph& graph, const ProductPlan& plan) {
  constexpr std::array kForms{Multiplication::Right::Squares, Multiplication::Right::Columns,
                              Multiplication::Right::Steps};
  const Tiling& tiling = plan.tiling;
  const ProductSizes sizes = plan.product.typical_sizes();
  const int64_t width = is_sliced(sizes) ? kSliceChannels : tiling.own_width() * sizes.matrices;
  const std::array<int64_t, 3> blocks{8 * kSliceBytes * (tiling.shares_weights ? sizes.slices : 1), 0, kPageBytes};
  load_as_product(layer, tiling);
  Snippet& snippet = layer.snippet;
  snippet.define("SLOT_COLUMNS", tiling.slot_columns);
  snippet.define("SECOND_HALF_BYTES", tiling.splits_columns ? width / 8 * blocks[0] : 0);
  snippet.define("PARTNER_COLUMNS", plan.epilogue.partner_distance);
  snippet.define("READS_EARLIER_LAYERS", plan.epilogue.accesses.empty() ? 0 : 1);
  snippet.define("MATRICES", sizes.matrices);
  snippet.define("SUMS_IN_SLICE", is_sliced(sizes) ? width / 2 : 0);
  snippet.define("ENTRY_PAGES", (tiling.has_halo ? 1 : tiling.stage_down) * tiling.box_bytes / kPageBytes);
  snippet.define("STAGE_ACROSS", tiling.stage_across);
  snippet.define("STAGE_DOWN", tiling.stage_down);
  snippet.define("STEP_BYTES", tiling.step_bytes);
  snippet.define("SLICE_BYTES", slice_bytes(sizes, tiling.shares_weights ? 8 : tiling.width));
  define_multiply(snippet, "MULTIPLY",
                  {.left = sizes.type,
                   .right = PixelProduct::factor_type(graph, plan.product.product(), 1),
                   .width = width,
                   .form = kForms.at(sizes.right_form),
                   .block_bytes = blocks.at(sizes.right_form)});
  snippet.define("ZEROES_OUTSIDE", sizes.windows.is_filter ? 1 : 0);
  snippet.define("TAIL_WIDTH", tiling.tail_width);
  if (plan.tail) {
    snippet.definitions["PACK_LEFT(pairs)"] =
        is_byte(sizes.type) ? fmt::format("pack_bytes(pairs[0], pairs[1], {})", plan.tail->type() == DataType::I8)
                            : "pack_halves(pairs[0])";
    define_multiply(snippet, "MULTIPLY_TAIL",
                    {.left = plan.tail->type(),
                     .right = PixelProduct::factor_type(graph, plan.tail->product(), 1),
                     .width = tiling.tail_width,
                     .block_bytes = 8 * kSliceBytes,
                     .holds_left = true});
  }
  snippet.text += kHopperSumsSource;
  if (sizes.has_windows()) snippet.text += sizes.windows.is_filter ? kHopperFilterSource : kHopperPoolingSource;
  snippet.text += sizes.has_windows() ? kHopperWindowsSource : kHopperProductSource;
}

}  // namespace

Architecture::Products hopper_products() {
  return {.objection = objection_on_hopper,
          .tilings = hopper_tilings,
          .refitted = refitted_on_hopper,
          .weight_layout = weights_in_squares,
          .write_work = write_hopper_product,
          .alternatives = alternatives_on_hopper,
          .shared_layout = shared_squares,
          .add_tail = add_tail_on_hopper,
          .sums_rows = true,
          .takes_twins = true,
          .holds_partners = true,
          .reads_parts = true,
          .takes_windows = true};
}

Architecture::Strips hopper_strips() {
  return {.source_bytes = kMostBoxBytes,
          .page_bytes = kPageBytes,
          .weight_bytes = int64_t{kWeightPages / 3} * kPageBytes,
          .result_bytes = int64_t{2} * kPageBytes,
          .joins_boxes = true,
          .write_work = write_hopper_strips};
}

}  // namespace infer
