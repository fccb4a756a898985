#include <fmt/format.h>

#include <algorithm>

#include "gpu_backend/codegen/dot_routine.hpp"
#include "gpu_backend/portable/families.hpp"
#include "gpu_backend/portable/routine_kernels.hpp"
#include "graph/analysis/contraction.hpp"
#include "graph/analysis/four_bits.hpp"

namespace infer {
namespace {

constexpr int kWarp = 32;
/// A wavefront of AMD's, and a few of any other maker's sub-groups.
constexpr int kGroupLanes = 64;

/// The best guess first.
std::vector<DotShape> dot_shapes(const Problem& problem, ValueId product, bool is_packed) {
  const auto& [graph, region, device, options] = problem;
  const int rows = dot_rows(graph, product);
  // Sixteen codes make a load of 8 bytes. With more, neighbouring lanes would read the left operand too far apart.
  const int steps = is_packed ? 16 : 8;
  const int longest = is_packed && has_blocks_of(graph, product, 2 * steps) ? 2 * steps : steps;
  if (device.kind == DeviceInfo::Kind::Cpu) {
    // The sums and the left operand share sixteen registers.
    return {{1, std::max(4 / rows, 1), rows <= 2 ? longest : steps}, {kGroupLanes, 2, steps}};
  }

  const bool shuffles = has_ptx(device, options);
  const int lanes = shuffles ? kWarp : kGroupLanes;
  const Exchange exchange = shuffles ? Exchange::Shuffles : Exchange::LocalMemory;
  // More columns read the left operand less often, but leave the device fewer work-items.
  const int fewest = is_packed || rows > 1 ? 2 : 1;
  const int64_t plenty = Contraction(graph, product).columns() * lanes / (device.compute_units * 256);
  const int best = plenty >= 4 ? 4 : std::max(plenty >= 2 ? 2 : 1, fewest);
  std::vector<DotShape> shapes{{lanes, best, steps, exchange}};
  for (int columns = fewest; columns <= (rows <= 2 ? 8 : 4); columns *= 2) {
    if (columns != best) shapes.push_back({lanes, columns, steps, exchange});
  }
  if (longest > steps) shapes.push_back({lanes, 4, longest, exchange});
  shapes.push_back({2 * kGroupLanes, 4, steps});
  return shapes;
}

}  // namespace

std::vector<Configuration> dot_kernels(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!suits_dots(graph, region)) return {};
  const ValueId product = region.products[0];
  const bool is_packed = packed_weights(graph, product).has_value();
  // A CPU reads floats as fast from the panels that longer products use, and so holds them once. Shallow products would
  // leave a GPU's lanes idle.
  const bool holds_once = device.kind == DeviceInfo::Kind::Cpu || options.sharing == WeightSharing::Strict;
  const bool is_long_shot = !is_packed && (holds_once || Contraction(graph, product).depth() < 256);
  std::vector<Configuration> configurations;
  for (const DotShape& shape : dot_shapes(problem, product, is_packed)) {
    if (shape.lanes > device.largest_work_group) continue;
    const bool shuffles = shape.exchange == Exchange::Shuffles;
    configurations.push_back({.name = fmt::format("dots {}x{} by {}{}", shape.lanes, shape.columns, shape.steps,
                                                  shuffles ? " shuffled" : ""),
                              .weights = weights_for_dots(graph, product),
                              .is_long_shot = is_long_shot,
                              .generate = [shape, shuffles](const Problem& ready) {
                                const int64_t size = shape.lanes == 1 ? 16 : shuffles ? 4 * kWarp : shape.lanes;
                                return launch_alone(dot_routine(ready.graph, ready.region, shape),
                                                    std::min(size, ready.device.largest_work_group));
                              }});
  }
  return configurations;
}

}  // namespace infer
