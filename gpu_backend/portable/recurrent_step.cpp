#include <algorithm>
#include <bit>

#include "embedded/recurrent_step.hpp"
#include "gpu_backend/codegen/recurrence_functions.hpp"
#include "gpu_backend/portable/families.hpp"

namespace infer {
namespace {

GridKernel step_kernel(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const Extents& shape = graph[region.root].shape;
  const Extent steps = graph[graph[region.root].inputs[0]].shape[0];
  // Samples share their loads of weights, but a GPU needs its work-items more.
  const bool is_cpu = device.kind == DeviceInfo::Kind::Cpu;
  const int64_t units = is_cpu ? int64_t{common_factor(shape[3], 8)} : 1;
  const int64_t spare =
      shape[1].typical() * (is_cpu ? 1 : (shape[2] * shape[3]).typical()) / (is_cpu ? 1 : device.compute_units * 256);
  const auto samples = static_cast<int64_t>(std::bit_floor<uint64_t>(std::clamp<int64_t>(spare, 1, is_cpu ? 2 : 8)));
  const int64_t group_size = std::min<int64_t>(is_cpu ? 8 : 64, device.largest_work_group);

  Snippet snippet = recurrence_functions(graph, region, FunctionAccuracy::Full);
  snippet.define("UNITS", units);
  snippet.define("SAMPLES", samples);
  snippet.define("DIRECTIONS", shape[2]);
  snippet.define_size("STEPS", steps);
  snippet.define_size("ALL_SAMPLES", shape[1]);
  snippet.text += kRecurrentStepSource;
  const Extent items = ceil_div(shape[1], samples) * shape[2] * (shape[3] / units);
  return {std::move(snippet), ceil_div(items, group_size), group_size, steps};
}

}  // namespace

std::vector<Configuration> recurrent_steps(const Problem& problem) {
  if (!problem.graph[problem.region.root].is<Recurrence>()) return {};
  return {{.name = "steps", .generate = step_kernel}};
}

}  // namespace infer
