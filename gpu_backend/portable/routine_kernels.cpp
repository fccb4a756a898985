#include <algorithm>
#include <bit>

#include "embedded/routine_kernel.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/codegen/routine.hpp"
#include "gpu_backend/portable/families.hpp"

namespace infer {
namespace {

int64_t group_size(const DeviceInfo& device, int64_t wanted) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(wanted, device.largest_work_group)));
}

GridKernel launch_alone(Routine routine, int64_t size) {
  routine.snippet.define("ITEMS", routine.items);
  routine.snippet.define("GROUP_SIZE", size);
  routine.snippet.text += kRoutineKernelSource;
  return {std::move(routine.snippet), ceil_div(routine.items * routine.lanes, size), size};
}

Configuration rows(int lanes, Exchange exchange) {
  const bool owns_group = lanes > 1 && exchange == Exchange::LocalMemory;
  return {.name = fmt::format("rows {}{}", lanes, exchange == Exchange::Shuffles ? " shuffled" : ""),
          .generate = [=](const Problem& problem) {
            return launch_alone(row_routine(problem.graph, problem.region, lanes, exchange),
                                owns_group ? lanes : group_size(problem.device, 128));
          }};
}

}  // namespace

std::vector<Configuration> row_kernels(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!reduces_rows(graph, region) || suits_elementwise(graph, region)) return {};
  const Configuration alone = rows(1, Exchange::LocalMemory);
  if (!reduces_floats(graph, region)) return {alone};

  const int64_t length = row_length(graph, region);
  const auto lanes = static_cast<int>(group_size(device, std::clamp<int64_t>(length / 8, 32, 256)));
  const Configuration group = rows(lanes, Exchange::LocalMemory);
  if (device.kind == DeviceInfo::Kind::Cpu) return {alone, group};
  if (has_ptx(device, options) && length <= 2048) return {rows(32, Exchange::Shuffles), group, alone};
  return {group, alone};
}

std::vector<Configuration> plain_kernel(const Problem& problem) {
  Configuration plain{.name = "plain", .generate = [](const Problem& ready) {
                        return launch_alone(elementwise_routine(ready.graph, ready.region),
                                            group_size(ready.device, 128));
                      }};
  if (problem.region.products.size() == 1)
    plain.weights = weights_by_step(problem.graph, problem.region.products[0], 8);
  return {plain};
}

}  // namespace infer
