#include <algorithm>
#include <numeric>

#include "gpu_backend/codegen/dot_routine.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/products/product_layer.hpp"
#include "graph/analysis/partners.hpp"
#include "graph/analysis/pointwise.hpp"
#include "graph/analysis/product_pairs.hpp"

namespace infer {
namespace {

/// Whether another linear layer of the same shape reads the same rows, as a gate does.
bool has_twin(const Graph& graph, ValueId product) {
  const auto is_alike = [&](ValueId other) { return surely_same_shape(graph[other].shape, graph[product].shape); };
  return graph[product].is<MatMul>() && std::ranges::count_if(products_of_same_rows(graph, product), is_alike) > 1;
}

/// Twins of more than a wave each fill their waves together.
void share_waves(const Graph& graph, const PixelProduct& product, std::vector<Tiling>& tilings, int64_t groups) {
  const ProductSizes sizes = product.typical_sizes();
  const auto takes_waves = [&](const Tiling& tiling) { return tile_count(sizes, tiling) > groups; };
  // The search for a twin reads the graph, so it comes last.
  if (groups < 2 || std::ranges::none_of(tilings, takes_waves) || !has_twin(graph, product.product())) return;
  for (Tiling& tiling : tilings) {
    if (takes_waves(tiling))
      tiling.cycles *= cycles_in_waves(sizes, tiling, 0.5, groups / 2) / cycles_in_waves(sizes, tiling, 1, groups);
  }
}

bool accepts(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const auto is_fit = [&](ValueId one) { return product_tile_objection(problem.graph, one, problem.device).empty(); };
  if (!may_be_tiles(problem) || !std::ranges::all_of(region.products, is_fit)) return false;
  const Architecture::Products& products = architecture_of(device).products;
  if (!region.products.empty() && source_parts(graph, region.products[0]) && !products.reads_parts) return false;
  if (has_tail_product(graph, region)) return products.add_tail != nullptr;
  if (windows_after_product(graph, region)) return products.takes_windows;
  // The decoder's tiles can stand in only for a single product, so twins with a few rows stay apart.
  if (has_twin_products(graph, region))
    return products.takes_twins && surely_less(kMostDotRows, Contraction(graph, region.products[0]).rows());
  if (const std::optional<int64_t> distance = partner_distance(graph, region))
    return product_tiles_hold_partners(graph, region.products[0], *distance, device);
  // An epilogue has each sum only at the sum's own position.
  return region.products.size() == 1 &&
         only_maps_follow(graph, region, {region.products[0]}, graph[region.products[0]].shape);
}

/// Best guess first.
std::vector<Tiling> tilings_of(const Problem& problem, const PixelProduct& product) {
  const auto& [graph, region, device, options] = problem;
  const bool shares_weights = options.sharing != WeightSharing::None;
  std::vector<Tiling> tilings = architecture_of(device).products.tilings(product, tile_groups(device), shares_weights);
  if (region.products.size() == 1) share_waves(graph, product, tilings, tile_groups(device));
  const int64_t distance = partner_distance(graph, region).value_or(0);
  std::erase_if(tilings,
                [&](const Tiling& tiling) { return !tiling.can_write(problem.graph[problem.region.root], distance); });
  std::ranges::stable_sort(tilings, {}, &Tiling::cycles);
  return tilings;
}

/// Whether it is a linear layer in halves that these tiles can run.
bool is_linear_layer(const Graph& graph, ValueId product, const DeviceInfo& device) {
  return graph[product].is<MatMul>() && graph[product].precision == Precision::F16 &&
         PixelProduct::packs_weights(graph, product) && product_tile_objection(graph, product, device).empty();
}

std::string name_of(const Tiling& tiling, const PixelProduct& product, const DeviceInfo& device) {
  return fmt::format("{} {}", architecture_of(device).name, tiling.name(product.typical_sizes()));
}

Storage weights_for(const Problem& problem, const PixelProduct& product, const Tiling& tiling) {
  return {PixelProduct::factor_type(problem.graph, product.product(), 1),
          architecture_of(problem.device).products.weight_layout(problem.graph, product, tiling)};
}

TileLayer layer_of(const Problem& problem, const Tiling& tiling) {
  TileLayer layer = product_layer(problem, tiling, architecture_of(problem.device).products.write_work);
  if (problem.options.preferred.empty()) layer.stand_ins = dots_stand_ins(problem);
  return layer;
}

}  // namespace

std::string_view product_tile_objection(const Graph& graph, ValueId product, const DeviceInfo& device) {
  const std::string_view objection = PixelProduct::objection(graph, product);
  return objection.empty() ? architecture_of(device).products.objection(graph, product, device.cuda_capability)
                           : objection;
}

bool product_tiles_sum_rows(const Graph& graph, ValueId product, const DeviceInfo& device) {
  return architecture_of(device).products.sums_rows && is_linear_layer(graph, product, device);
}

bool product_tiles_read_parts(const Graph& graph, ValueId product, const DeviceInfo& device) {
  const Node& node = graph[product];
  return architecture_of(device).products.reads_parts && node.rank() <= 4 &&
         surely_multiple(graph[node.inputs[0]].shape[1], kBlockColumns);
}

bool product_tiles_hold_partners(const Graph& graph, ValueId product, int64_t distance, const DeviceInfo& device) {
  if (!architecture_of(device).products.holds_partners || !is_linear_layer(graph, product, device)) return false;
  // A lane has two columns of every eight, and holds its factors for one head. A tile takes whole heads, and so must
  // not leave most groups idle.
  constexpr int64_t kWidestHead = 128;
  const Extent rows = Contraction(graph, product).rows();
  return distance % 8 == 0 && kWidestHead % (2 * distance) == 0 && surely_less(kMostDotRows, rows) &&
         ceil_div(rows.typical(), 2 * kHalfRows) * graph[product].shape.back().typical() / distance >=
             tile_groups(device);
}

int64_t moment_columns_of_tiles(const Problem& problem, const std::string& configuration) {
  // A reader holds a row's parts in the registers of four lanes.
  constexpr int64_t kMostParts = 32;
  constexpr int64_t kLeastPart = 32;
  const auto& [graph, region, device, options] = problem;
  const Node& root = graph[region.root];
  const std::optional<PixelProduct> product = PixelProduct::of(graph, region);
  // The decoder's tiles, which stand in for a few rows, keep none.
  if (!product || !product->has_rows_of(root) || product->stages_bytes() ||
      !surely_less(kMostDotRows, product->extents()[kX])) {
    return 0;
  }
  const int64_t columns = root.shape.back();
  for (const Tiling& tiling : tilings_of(problem, *product)) {
    if (name_of(tiling, *product, problem.device) != configuration || columns % tiling.width != 0) continue;
    // Other sizes take narrower tiles. Layers of equal rows get equal parts, and can then share their functions.
    int64_t part = product->extents().is_open() ? std::gcd(tiling.width, kLeastPart) : tiling.own_width();
    while (columns / part > kMostParts / 2 && tiling.own_width() % (part * 2) == 0) part *= 2;
    return columns / part <= kMostParts ? part : 0;
  }
  return 0;
}

std::optional<Layout> shared_weight_layout(const Graph& graph, ValueId product, const DeviceInfo& device) {
  const auto layout_of = architecture_of(device).products.shared_layout;
  return layout_of != nullptr ? layout_of(PixelProduct::without_boxes(graph, product)) : std::nullopt;
}

std::optional<Target::Preference> product_tile_preference(const Graph& graph, ValueId product,
                                                          const DeviceInfo& device) {
  if (!product_tile_objection(graph, product, device).empty() && !suits_strip_tiles(graph, product))
    return std::nullopt;
  const Node& node = graph[product];
  const DataType type = PixelProduct::factor_type(graph, product);
  const int64_t alignment = is_byte(type) ? 16 : 8;
  const auto pixels = [&](const Node& tensor) {
    const int axis = node.is<Conv>() ? 1 : tensor.rank() - 1;
    return Layout::innermost(tensor.rank(), axis, surely_multiple(tensor.shape[axis], alignment) ? 1 : alignment);
  };
  Target::Preference preference{.operand = Storage{type, pixels(graph[node.inputs[0]])},
                                .result = pixels(node),
                                .channel_block = kRowBytes / size_of(type)};
  if (!PixelProduct::packs_weights(graph, product)) preference.right = {type, pixels(graph[node.inputs[1]])};
  if (node.is<Conv>()) preference.depth_parts = depth_parts(Contraction(graph, product), type, tile_groups(device));
  return preference;
}

std::vector<Configuration> product_tiles(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const std::optional<PixelProduct> product = accepts(problem) ? PixelProduct::of(graph, region) : std::nullopt;
  if (!product || (partner_distance(graph, region) && (!product->result() || product->stages_bytes()))) return {};

  const Architecture& architecture = architecture_of(device);
  std::optional<PixelProduct> tail;
  if (has_tail_product(graph, region)) tail = product->tail(graph, region);
  std::vector<Configuration> configurations;
  for (Tiling& tiling : tilings_of(problem, *product)) {
    if (tail && !architecture.products.add_tail(tiling, *product, *tail, tile_groups(device))) continue;
    Configuration& one = configurations.emplace_back(
        Configuration{.name = name_of(tiling, *product, device),
                      .needs_weights = !product->right(),
                      .arithmetic = graph[product->product()].precision,
                      .generate = [tiling](const Problem& ready) { return layer_of(ready, tiling); }});
    if (!product->right()) one.weights = weights_for(problem, *product, tiling);
    if (tail) {
      one.second_weights = weights_for(problem, *tail, {.width = tiling.tail_width});
    } else if (region.products.size() == 2) {
      one.second_weights = product->has_windows() ? filter_storage() : one.weights;
    }
  }
  return configurations;
}

}  // namespace infer
