#include "gpu_backend/runtime/steps.hpp"

#include <algorithm>

#include "graph/error.hpp"

namespace infer {

Steps generate_steps(const Graph& graph, const Selector& selector) {
  const DeviceInfo& device = selector.device();
  Steps steps;
  for (Region& region : regions_of(graph)) {
    region.sizes_vary = selector.options().sizes_vary;
    const Node& root = graph[region.root];
    if (element_count(root.shape) == 0) continue;
    const auto is_double = [&](ValueId value) { return graph[value].type == DataType::F64; };
    if (!device.has_doubles &&
        (std::ranges::any_of(region.members, is_double) || std::ranges::any_of(region.inputs, is_double))) {
      throw DeviceError("the model computes in f64, which {} lacks", device.name);
    }
    const Configuration configuration = selector.configuration(graph, region);
    (root.is_constant ? steps.at_load : steps.each_inference)
        .push_back({region, configuration.name, configuration.arithmetic,
                    configuration.generate({graph, region, device, selector.options()})});
  }
  return steps;
}

}  // namespace infer
