#include "gpu_backend/fast_paths.hpp"

#include "gpu_backend/tiles/families.hpp"
#include "graph/analysis/contraction.hpp"
#include "graph/analysis/four_bits.hpp"

namespace infer {

std::string_view missed_fast_path(const Problem& problem, const std::string& configuration) {
  const auto& [graph, region, device, options] = problem;
  if (!has_tile_machine(device, options) || region.products.size() != 1) return "";
  // Tensor cores have nothing to add to a few rows, or to a window over one channel.
  if (configuration.starts_with(architecture_of(device).name) || configuration.starts_with("dots") ||
      configuration.starts_with(kTileMachineName)) {
    return "";
  }
  const ValueId product = region.products[0];
  if (packed_weights(graph, product)) return "its weights have four bits";
  const std::string_view objection = product_tile_objection(graph, product, device);
  if (!objection.empty()) return objection;
  return product_tiles(problem).empty() ? "its operands' layouts do not suit tiles" : "another kernel was asked for";
}

}  // namespace infer
