#include "gpu_backend/runtime/run_context.hpp"

#include <set>
#include <utility>

namespace infer {

RunContext::RunContext(std::shared_ptr<const LoadedPlan> loaded, Residents residents)
    : loaded_(std::move(loaded)),
      plan_(loaded_->plan()),
      context_(loaded_->device().context()),
      residents_(std::move(residents)) {
  bind();
}

void RunContext::bind() {
  std::set<ValueId> elsewhere;
  for (size_t which = 0; which < residents_.size(); ++which) {
    if (residents_[which]) elsewhere.insert(plan_.graph.inputs[which].value);
  }
  std::set<int> used{MemoryLayout::kSmallPorts};
  for (const auto& [value, place] : plan_.memory.places) {
    if (!elsewhere.contains(value)) used.insert(place.arena);
  }
  for (int which = 0; const int64_t bytes : plan_.memory.buffer_bytes) {
    buffers_.push_back(context_.allocate(used.contains(which++) ? bytes : 0));
  }
  clear_status(context_.queue());

  const auto locator = [this](ValueId value) { return locate(value); };
  std::vector<TileMachine::Layer> tile_layers;
  for (const Step& step : plan_.steps.each_inference) {
    if (const auto* tiles = std::get_if<TileLayer>(&step.kernel)) {
      const auto number = static_cast<int>(tile_layers.size());
      separate_.emplace_back(TileLaunch{number, number + 1});
      tile_layers.push_back({step.region, *tiles});
    } else {
      separate_.emplace_back(loaded_->program().bind(step, locator, status()));
    }
  }
  if (!tile_layers.empty()) tile_machine_.emplace(context_, tile_layers, locator, status());
  join_launches();

  transfer_.emplace(context_, status(), plan_.memory.buffer_bytes[MemoryLayout::kSmallPorts], place(plan_.graph.inputs),
                    place(plan_.graph.outputs));
  // Inferences run on other queues.
  context_.queue().finish();
}

void RunContext::join_launches() {
  for (const Launch& launch : separate_) {
    auto* previous = joined_.empty() ? nullptr : std::get_if<TileLaunch>(&joined_.back());
    if (const auto* tiles = std::get_if<TileLaunch>(&launch); tiles != nullptr && previous != nullptr) {
      previous->end_layer = tiles->end_layer;
    } else {
      joined_.push_back(launch);
    }
  }
}

Location RunContext::locate(ValueId value) const {
  if (plan_.graph[value].is_constant) return loaded_->constants()[value];
  for (size_t which = 0; which < residents_.size(); ++which) {
    if (residents_[which] && plan_.graph.inputs[which].value == value) return residents_[which]->location;
  }
  const auto& [buffer, offset] = plan_.memory.places.at(value);
  return {buffers_[buffer], offset};
}

std::vector<DevicePort> RunContext::place(const std::vector<Port>& ports) const {
  std::vector<DevicePort> placed;
  for (const Port& port : ports) {
    const Location location = locate(port.value);
    placed.push_back(
        {location, plan_.graph[port.value].type, plan_.graph[port.value].shape, location.buffer() == status()()});
  }
  return placed;
}

void RunContext::enqueue(const cl::CommandQueue& queue, bool shares_launches) {
  for (const Launch& launch : shares_launches ? joined_ : separate_) enqueue(launch, queue, nullptr);
}

std::vector<cl::Event> RunContext::enqueue_with_events(const cl::CommandQueue& queue) {
  std::vector<cl::Event> events(separate_.size());
  for (size_t which = 0; which < events.size(); ++which) enqueue(separate_[which], queue, &events[which]);
  return events;
}

void RunContext::enqueue(const Launch& launch, const cl::CommandQueue& queue, cl::Event* event) {
  if (const auto* tiles = std::get_if<TileLaunch>(&launch)) {
    tile_machine_->enqueue(queue, tiles->first_layer, tiles->end_layer, event);
  } else {
    std::get<GridLaunch>(launch).enqueue(queue, event);
  }
}

void RunContext::clear_status(const cl::CommandQueue& queue) const {
  queue.enqueueFillBuffer(status(), cl_uint{0}, 0, sizeof(cl_uint));
}

void RunContext::poison(const cl::CommandQueue& queue) const {
  for (const cl::Buffer& arena : std::span(buffers_).subspan(plan_.memory.first_arena)) {
    queue.enqueueFillBuffer(arena, cl_uchar{0xFF}, 0, arena.getInfo<CL_MEM_SIZE>());
  }
}

int64_t RunContext::device_bytes() const {
  return plan_.memory.bytes() + (tile_machine_ ? tile_machine_->device_bytes() : 0);
}

}  // namespace infer
