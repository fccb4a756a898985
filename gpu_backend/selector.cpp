#include "gpu_backend/selector.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "gpu_backend/hopper/families.hpp"
#include "gpu_backend/portable/families.hpp"

namespace infer {
namespace {

/// The most specialised first.
constexpr std::array kFamilies{product_tiles, routine_tiles, panel_gemm, matrix_vector, tiled_gemm, sub_group_gemm, row_kernels, plain_kernel};

}  // namespace

Selector::Selector(DeviceInfo device, KernelOptions options)
    : device_(std::move(device)), options_(std::move(options)) {}

Target::Preference Selector::preference(const Graph& graph, ValueId product) const {
  if (has_tile_machine(device_, options_)) {
    if (const std::optional<Preference> wanted = product_tile_preference(graph, product)) return *wanted;
  }
  return {.result = graph[product].is<Conv>() ? Layout::innermost(graph[product].rank(), 1) : Layout()};
}

Target::Choice Selector::select(const Graph& graph, const Region& region) const {
  const Configuration best = configurations(graph, region).front();
  return {best.name, best.weights};
}

std::vector<Configuration> Selector::configurations(const Graph& graph, const Region& region) const {
  std::vector<Configuration> all;
  for (const Family family : kFamilies)
    std::ranges::move(family({graph, region, device_, options_}), std::back_inserter(all));
  std::ranges::stable_partition(all,
                                [&](const Configuration& one) { return one.name.starts_with(options_.preferred); });
  return all;
}

Configuration Selector::configuration(const Graph& graph, const Region& region) const {
  std::vector<Configuration> all = configurations(graph, region);
  std::erase_if(all, [&](const Configuration& one) {
    return one.needs_weights && graph[graph[region.products[0]].inputs[1]].storage != one.weights;
  });
  const auto named = std::ranges::find(all, graph[region.root].kernel, &Configuration::name);
  return named != all.end() ? *named : all.front();
}

}  // namespace infer
