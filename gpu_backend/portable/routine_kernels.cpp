#include "gpu_backend/portable/routine_kernels.hpp"

#include <algorithm>
#include <bit>
#include <iterator>

#include "embedded/routine_kernel.hpp"
#include "gpu_backend/codegen/product_functions.hpp"
#include "gpu_backend/codegen/routine.hpp"
#include "gpu_backend/portable/families.hpp"
#include "graph/analysis/contraction.hpp"

namespace infer {
namespace {

int64_t group_size(const DeviceInfo& device, int64_t wanted) {
  return static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(wanted, device.largest_work_group)));
}

Configuration rows(int lanes, Exchange exchange) {
  const bool owns_group = lanes > 1 && exchange == Exchange::LocalMemory;
  return {.name = fmt::format("rows {}{}", lanes, exchange == Exchange::Shuffles ? " shuffled" : ""),
          .generate = [=](const Problem& problem) {
            return launch_alone(row_routine(problem.graph, problem.region, {lanes, exchange}),
                                owns_group ? lanes : group_size(problem.device, 128));
          }};
}

bool is_convolution(const Graph& graph, const Region& region) {
  return has_product_functions(graph, region) && graph[region.products[0]].is<Conv>() &&
         graph[region.root].shape == graph[region.products[0]].shape;
}

bool is_depthwise(const Contraction& contraction) {
  return contraction.columns() < 8 && contraction.depth() <= kMostUnrolledSteps;
}

/// A configuration for each length of strip that divides a row of the result, or fits in an open one.
std::vector<Configuration> strips(const Problem& problem, std::string_view family, int64_t channels,
                                  const Storage& weights, const std::vector<int64_t>& lengths) {
  const Extents& shape = problem.graph[problem.region.root].shape;
  // A GPU needs its work-items more than it needs to save loads.
  const int64_t fewest_items = problem.device.kind == DeviceInfo::Kind::Cpu ? 1 : problem.device.compute_units * 256;
  std::vector<Configuration> configurations;
  for (const int64_t pixels : lengths) {
    const bool fits = shape.back().is_open() ? pixels <= shape.back().typical() : shape.back() % pixels == 0;
    if (!fits || (pixels > 1 && element_count(shape).typical() < fewest_items * pixels * channels)) continue;
    configurations.push_back(
        {.name = fmt::format("{} {}", family, pixels), .weights = weights, .generate = [=](const Problem& ready) {
           return launch_alone(strip_routine(ready.graph, ready.region, pixels, channels),
                               group_size(ready.device, 64));
         }});
  }
  return configurations;
}

}  // namespace

GridKernel launch_alone(Routine routine, int64_t size) {
  routine.snippet.define_size("ITEMS", routine.items);
  if (routine.shares_code) routine.snippet.definitions["ITEMS"] = routine.snippet.add_number(routine.items);
  routine.snippet.define("GROUP_SIZE", size);
  routine.snippet.definitions.try_emplace("SCRATCH", "LANES");
  routine.snippet.text += kRoutineKernelSource;
  return {std::move(routine.snippet), ceil_div(routine.items * routine.lanes, size), size};
}

std::vector<Configuration> depthwise_kernels(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!is_convolution(graph, region) || !is_depthwise(Contraction(graph, region.products[0]))) return {};
  return strips(problem, "depthwise", common_factor(graph[region.root].shape[1], 8),
                weights_by_step(graph, region.products[0], 8), {4, 7, 5, 3, 2});
}

std::vector<Configuration> direct_kernels(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!is_convolution(graph, region)) return {};
  const ValueId product = region.products[0];
  const Contraction contraction(graph, product);
  if (is_depthwise(contraction) || contraction.columns() == 0) return {};

  constexpr int64_t kBlock = 16;
  const int rank = graph[product].rank();
  const Storage weights{weights_by_step(graph, product, kBlock).type, NamedLayout("os_iyx_osv16").at_rank(rank)};
  // Channels share their loads only within a group, so a work-item takes a part of one or several whole ones.
  const int64_t channels = kBlock % contraction.columns() == 0 ? common_factor(graph[product].shape[1], kBlock / 2)
                                                               : common_factor(contraction.columns(), kBlock);
  // Where a GEMM's tiles fit, only long strips of overlapping windows beat them, on channels too few for its vectors.
  const int64_t width = graph[graph[product].inputs[1]].shape.back();
  const bool is_stem = contraction.channels() < 8 && is_float(graph[product].type) && width <= kWidestUnrolledWindow &&
                       width > graph[product].as<Conv>()->strides.back();
  std::vector<Configuration> configurations;
  if (is_stem) configurations = strips(problem, "direct", std::min(channels, kBlock / 2), weights, {8});
  std::ranges::move(strips(problem, "direct", channels, weights, {4, 2, 1}), std::back_inserter(configurations));
  for (Configuration& one : configurations) {
    const bool is_long = one.name == "direct 8" || one.name == "direct 4";
    one.is_long_shot = contraction.columns() >= 8 && !(is_stem && is_long);
  }
  return configurations;
}

std::vector<Configuration> transposing_kernel(const Problem& problem) {
  const std::optional<Extent> stride = stride_of_reading(problem.graph, problem.region);
  if (!stride) return {};
  // The plain kernel has more work-items, and its scattered reads cost little while the tensor fits in the caches.
  const bool is_small =
      element_count(problem.graph[problem.region.root].shape).typical() < problem.device.compute_units * (32 << 10);
  return {{.name = "transposing", .is_long_shot = is_small, .generate = [stride](const Problem& ready) {
             return launch_alone(transposing_routine(ready.graph, ready.region, *stride),
                                 group_size(ready.device, 128));
           }}};
}

std::vector<Configuration> row_kernels(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  if (!reduces_rows(graph, region) || suits_elementwise(graph, region)) return {};
  const Configuration alone = rows(1, Exchange::LocalMemory);
  if (!reduces_floats(graph, region)) return {alone};

  const int64_t length = row_length(graph, region).typical();
  const auto lanes = static_cast<int>(group_size(device, std::clamp<int64_t>(length / 8, 32, 256)));
  const Configuration group = rows(lanes, Exchange::LocalMemory);
  if (device.kind == DeviceInfo::Kind::Cpu) return {alone, group};
  if (has_ptx(device, options) && length <= 2048) return {rows(32, Exchange::Shuffles), group, alone};
  return {group, alone};
}

std::vector<Configuration> plain_kernel(const Problem& problem) {
  Configuration plain{.name = "plain", .generate = [](const Problem& ready) {
                        return launch_alone(elementwise_routine(ready.graph, ready.region, accuracy_for(ready)),
                                            group_size(ready.device, 128));
                      }};
  if (problem.region.products.size() == 1)
    plain.weights = weights_by_step(problem.graph, problem.region.products[0], 8);
  return {plain};
}

}  // namespace infer
