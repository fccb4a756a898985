#include <algorithm>

#include "embedded/strips.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/products/product_layer.hpp"
#include "gpu_backend/tiles/products/strip_tiling.hpp"

namespace infer {
namespace {

/// A row of the window is written out, for each pixel of a strip.
constexpr int64_t kMostWrittenProducts = 256;

void write_strips(TileLayer& layer, const Graph& /*graph*/, const ProductPlan& plan) {
  const ProductSizes sizes = plan.product.typical_sizes();
  layer.snippet.define("STRIP", plan.tiling.strip);
  layer.snippet.define("TAPS_ACROSS", sizes.slides[kX].taps);
  layer.snippet.define("STRIDE_ACROSS", sizes.slides[kX].stride);
  layer.snippet.define("STRIDE_DOWN", sizes.slides[kY].stride);
  layer.snippet.define("DILATION_ACROSS", sizes.slides[kX].dilation);
  layer.snippet.text += kStripsSource;
  plan.architecture->strips.write_work(layer, plan);
}

bool has_strips(const PixelProduct& product) {
  const ProductSizes sizes = product.typical_sizes();
  const Sliding& deep = sizes.slides[kImage];
  return deep.taps == 1 && deep.stride == 1 && surely_equal(product.extents()[kBatch], 1) &&
         sizes.extents[kChannel] % 2 == 0 && (!product.result() || product.result()->block == 0);
}

/// All the taps of one tile's channels, then those of the next.
Layout weights_by_tile(const PixelProduct& product, int64_t width) {
  std::vector<Layout::Level> levels = product.weight_steps();
  levels.push_back({0, width});
  return Layout(levels);
}

}  // namespace

bool suits_strip_tiles(const Graph& graph, ValueId product) {
  return graph[product].precision == Precision::F16 && PixelProduct::objection(graph, product).empty() &&
         has_small_groups(graph, product) && Contraction(graph, product).channels() == 1;
}

std::vector<Configuration> strip_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!may_be_tiles(problem) || region.products.size() != 1 || !suits_strip_tiles(graph, region.products[0])) {
    return {};
  }
  const std::optional<PixelProduct> product = PixelProduct::of(graph, region);
  if (!product || !has_strips(*product)) return {};

  const ProductSizes sizes = product->typical_sizes();
  std::vector<Tiling> tilings;
  for (const int64_t width : {64, 48, 32}) {
    // Tiles may hang over the result, but not past the last block of the epilogue's vectors.
    if (kBlockColumns % width != 0 && sizes.extents[kChannel] % width != 0) continue;
    for (const int64_t strip : {16, 14, 8, 7, 4}) {
      if (strip * sizes.slides[kX].taps > kMostWrittenProducts) continue;
      const auto tiling = strip_tiling(sizes, width, strip, architecture_of(device).strips, tile_groups(device));
      if (tiling) tilings.push_back(*tiling);
    }
  }
  std::ranges::stable_sort(tilings, {}, &Tiling::cycles);
  std::vector<Configuration> configurations;
  for (const Tiling& tiling : tilings) {
    configurations.push_back(
        {.name = fmt::format("tiles strips {}x{}", tiling.strip, tiling.width),
         .weights = Storage{DataType::F32, weights_by_tile(*product, tiling.width)},
         .needs_weights = true,
         .generate = [tiling](const Problem& ready) { return product_layer(ready, tiling, write_strips); }});
  }
  return configurations;
}

}  // namespace infer
