#include "gpu_backend/runtime/loaded_plan.hpp"

#include <array>
#include <future>
#include <set>
#include <utility>

#include "gpu_backend/half_overflow.hpp"
#include "gpu_backend/runtime/status_word.hpp"

namespace infer {
namespace {

/// For small ports, large inputs, resident ones and the arena, with some to spare.
constexpr int kBuffersOfRun = 6;

std::vector<LoadedTiles::Layer> tile_layers(const Plan& plan) {
  std::vector<LoadedTiles::Layer> layers;
  for (const Step& step : plan.steps.each_inference) {
    if (const auto* tiles = std::get_if<TileLayer>(&step.kernel)) layers.push_back({&step.region, tiles, step.program});
  }
  return layers;
}

int buffers_of_constants(const Graph& graph, const Constants& constants, std::span<const LoadedTiles::Layer> layers) {
  std::set<cl_mem> buffers;
  for (const LoadedTiles::Layer& layer : layers) {
    for (const ValueId input : layer.region->inputs) {
      if (graph[input].is_constant) buffers.insert(constants[input].buffer());
    }
  }
  return static_cast<int>(buffers.size());
}

}  // namespace

LoadedPlan::LoadedPlan(Device device, std::shared_ptr<const Plan> plan, LoadedParts& parts)
    : device_(std::move(device)),
      plan_(std::move(plan)),
      program_(device_.context(), plan_->options, plan_->steps, parts.kernels) {
  const std::vector<LoadedTiles::Layer> layers = tile_layers(*plan_);
  const auto load_tiles = [&](int buffers) {
    tiles_.emplace(device_.context(), plan_->device, plan_->graph, layers, buffers, parts.tile_programs);
  };
  // The tiles are built while the weights load, and again in the rare case that those lie in very many buffers.
  std::future<void> building;
  if (!layers.empty()) building = std::async(std::launch::async, load_tiles, kBuffersOfRun + 1);
  load_constants(parts.constants);
  if (layers.empty()) return;
  building.get();
  const int buffers = kBuffersOfRun + buffers_of_constants(plan_->graph, constants_, layers);
  if (buffers > tiles_.value().programs.front().written.buffers) load_tiles(buffers);
}

void LoadedPlan::load_constants(ConstantPool& pool) {
  const Context& context = device_.context();
  const cl::Buffer status = context.upload(std::array<std::byte, sizeof(cl_uint)>{});
  const auto locate = [&](ValueId value) { return constants_[value]; };
  constants_.load(context, plan_->graph, plan_->steps, pool, [&](const Step& step) {
    GridLaunch launch = program_.launch_of(step);
    launch.set_places(locate, status);
    launch.set_sizes({});
    launch.enqueue(context.queue());
  });
  cl_uint faults = 0;
  context.queue().enqueueReadBuffer(status, CL_TRUE, 0, sizeof faults, &faults);
  if ((faults & kOverflow) != 0) throw HalfOverflow();
  if ((faults & kBadIndex) != 0) throw ModelError("a constant index lies outside its tensor");
}

}  // namespace infer
