#include <algorithm>

#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/products/product_layer.hpp"

namespace infer {

std::string_view product_tile_objection(const Graph& graph, ValueId product, const DeviceInfo& device) {
  const std::string_view objection = PixelProduct::objection(graph, product);
  return objection.empty() ? architecture_of(device).products.objection(graph, product, device.cuda_capability)
                           : objection;
}

bool product_tiles_sum_rows(const Graph& graph, ValueId product, const DeviceInfo& device) {
  return architecture_of(device).products.sums_rows && graph[product].is<MatMul>() &&
         graph[product].precision == Precision::F16 && PixelProduct::packs_weights(graph, product) &&
         product_tile_objection(graph, product, device).empty();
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
  if (!has_tile_machine(device, options) || region.products.size() != 1 ||
      !product_tile_objection(graph, region.products[0], device).empty()) {
    return {};
  }
  const std::optional<PixelProduct> product = PixelProduct::of(graph, region);
  if (!product) return {};

  const Architecture& architecture = architecture_of(device);
  std::vector<Tiling> tilings = architecture.products.tilings(*product, tile_groups(device));
  std::ranges::stable_sort(tilings, {}, &Tiling::cycles);
  std::vector<Configuration> configurations;
  for (const Tiling& tiling : tilings) {
    configurations.push_back({.name = fmt::format("{} {}", architecture.name, tiling.name(product->typical_sizes())),
                              .needs_weights = !product->right(),
                              .arithmetic = graph[product->product()].precision,
                              .generate = [tiling](const Problem& ready) {
                                return product_layer(ready, tiling, architecture_of(ready.device).products.write_work);
                              }});
    if (product->right()) continue;
    configurations.back().weights = {PixelProduct::factor_type(graph, product->product(), 1),
                                     architecture.products.weight_layout(graph, *product, tiling)};
  }
  return configurations;
}

}  // namespace infer
