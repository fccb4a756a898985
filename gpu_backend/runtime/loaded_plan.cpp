#include "gpu_backend/runtime/loaded_plan.hpp"

#include <array>
#include <set>
#include <utility>

#include "gpu_backend/half_overflow.hpp"
#include "gpu_backend/runtime/status_word.hpp"

namespace infer {

LoadedPlan::LoadedPlan(Device device, std::shared_ptr<const Plan> plan, LoadedParts& parts)
    : device_(std::move(device)),
      plan_(std::move(plan)),
      program_(device_.context(), plan_->options, plan_->steps, parts.kernels) {
  const Context& context = device_.context();
  const cl::Buffer status = context.upload(std::array<std::byte, sizeof(cl_uint)>{});
  const auto locate = [&](ValueId value) { return constants_[value]; };
  constants_.load(context, plan_->graph, plan_->steps, parts.constants, [&](const Step& step) {
    GridLaunch launch = program_.launch_of(step);
    launch.set_places(locate, status);
    launch.set_sizes({});
    launch.enqueue(context.queue());
  });
  cl_uint faults = 0;
  context.queue().enqueueReadBuffer(status, CL_TRUE, 0, sizeof faults, &faults);
  if ((faults & kOverflow) != 0) throw HalfOverflow();
  if ((faults & kBadIndex) != 0) throw ModelError("a constant index lies outside its tensor");
  load_tiles(parts.tile_programs);
}

void LoadedPlan::load_tiles(TileLibrary& library) {
  // For small ports, large inputs, resident ones and the arena, with some to spare.
  constexpr int kBuffersOfRun = 6;
  std::vector<LoadedTiles::Layer> layers;
  std::set<cl_mem> slabs;
  for (const Step& step : plan_->steps.each_inference) {
    const auto* tiles = std::get_if<TileLayer>(&step.kernel);
    if (tiles == nullptr) continue;
    layers.push_back({&step.region, tiles, step.program});
    for (const ValueId input : step.region.inputs) {
      if (plan_->graph[input].is_constant) slabs.insert(constants_[input].buffer());
    }
  }
  if (layers.empty()) return;
  const int buffers = kBuffersOfRun + static_cast<int>(slabs.size());
  tiles_.emplace(device_.context(), plan_->device, plan_->graph, std::move(layers), buffers, library);
}

}  // namespace infer
