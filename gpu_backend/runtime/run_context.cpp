#include "gpu_backend/runtime/run_context.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace infer {
namespace {

/// Growing takes milliseconds, so a value that is tiny beside the device's memory grows in long strides.
int64_t spare_room(int64_t bytes, const DeviceInfo& device) {
  constexpr int64_t kTinyShare = 8192;
  return std::clamp(device.memory_bytes / kTinyShare, bytes / 4, bytes * 3);
}

}  // namespace

RunContext::RunContext(std::shared_ptr<const LoadedPlan> loaded, Residents residents, SymbolValues values)
    : loaded_(std::move(loaded)),
      plan_(loaded_->plan()),
      context_(loaded_->device().context()),
      residents_(std::move(residents)) {
  int tile_layers = 0;
  for (const Step& step : plan_.steps.each_inference) {
    if (std::holds_alternative<TileLayer>(step.kernel)) {
      launches_.emplace_back(TileLaunch{tile_layers, tile_layers + 1});
      ++tile_layers;
    } else {
      launches_.emplace_back(loaded_->program().launch_of(step));
    }
  }
  bind(values);
}

void RunContext::bind(SymbolValues values) {
  if (transfer_ && std::ranges::equal(values, values_)) return;
  values_.assign(values.begin(), values.end());
  if (make_room()) set_places();
  for (Launch& launch : launches_) {
    if (auto* grid = std::get_if<GridLaunch>(&launch)) grid->set_sizes(values_);
  }
  if (tile_machine_) tile_machine_->set_sizes(values_);
  transfer_.emplace(context_, status(), memory_.buffer_bytes[MemoryLayout::kSmallPorts], place(plan_.graph.inputs),
                    place(plan_.graph.outputs));
}

bool RunContext::make_room() {
  const std::vector<int64_t> needed = plan_.bytes.evaluated(values_);
  if (!buffers_.empty() && std::ranges::equal(needed, room_, std::less_equal{})) return false;
  // What has grown once will grow again, as a decoder's cache does with each token.
  const bool has_grown = !buffers_.empty();
  room_.resize(needed.size());
  for (size_t value = 0; value < needed.size(); ++value) {
    const bool may_grow = has_grown && plan_.bytes[value].is_open();
    room_[value] = std::max(room_[value], needed[value] + (may_grow ? spare_room(needed[value], context_.info()) : 0));
  }
  try {
    allocate();
  } catch (const OutOfMemory&) {
    if (std::exchange(room_, needed) == needed) throw;
    allocate();
  }
  return true;
}

void RunContext::allocate() {
  // The old buffers go first, so that there is room for the new ones.
  transfer_.reset();
  tile_machine_.reset();
  buffers_.clear();
  memory_ = lay_out_memory(plan_, room_, context_.info());

  std::set<ValueId> elsewhere;
  for (size_t which = 0; which < residents_.size(); ++which) {
    if (residents_[which]) elsewhere.insert(plan_.graph.inputs[which].value);
  }
  std::set<int> used{MemoryLayout::kSmallPorts};
  for (const auto& [value, place] : memory_.places) {
    if (!elsewhere.contains(value)) used.insert(place.arena);
  }
  for (int which = 0; const int64_t bytes : memory_.buffer_bytes) {
    buffers_.push_back(context_.allocate(used.contains(which++) ? bytes : 0));
  }
}

void RunContext::set_places() {
  const auto locator = [this](ValueId value) { return locate(value); };
  for (Launch& launch : launches_) {
    if (auto* grid = std::get_if<GridLaunch>(&launch)) grid->set_places(locator, status());
  }
  if (const auto& tiles = loaded_->tiles()) tile_machine_.emplace(context_, *tiles, locator, status());
  clear_status(context_.queue());
  // Inferences run on other queues.
  context_.queue().finish();
}

void RunContext::find_buffers_again() {
  set_places();
  if (tile_machine_) tile_machine_->set_sizes(values_);
}

Location RunContext::locate(ValueId value) const {
  if (plan_.graph[value].is_constant) return loaded_->constants()[value];
  for (size_t which = 0; which < residents_.size(); ++which) {
    if (residents_[which] && plan_.graph.inputs[which].value == value) return residents_[which]->location;
  }
  const auto& [buffer, offset] = memory_.places.at(value);
  return {buffers_[buffer], offset};
}

std::vector<DevicePort> RunContext::place(const std::vector<Port>& ports) const {
  std::vector<DevicePort> placed;
  for (const Port& port : ports) {
    const Location location = locate(port.value);
    placed.push_back({location, plan_.graph[port.value].type, plan_.graph[port.value].shape.evaluated(values_),
                      location.buffer() == status()()});
  }
  return placed;
}

void RunContext::enqueue(const cl::CommandQueue& queue, bool shares_launches) {
  for (size_t first = 0; first < launches_.size();) {
    const size_t end = end_of_launch(first, shares_launches);
    if (const auto* tiles = std::get_if<TileLaunch>(&launches_[first])) {
      enqueue(TileLaunch{tiles->first_layer, std::get<TileLaunch>(launches_[end - 1]).end_layer}, queue, nullptr);
    } else {
      enqueue(launches_[first], queue, nullptr);
    }
    first = end;
  }
}

size_t RunContext::end_of_launch(size_t first, bool shares_launches) const {
  const auto program_of = [&](size_t layer) {
    const auto* tiles = std::get_if<TileLaunch>(&launches_[layer]);
    return tiles != nullptr ? std::optional(loaded_->tiles()->layers[tiles->first_layer].program) : std::nullopt;
  };
  size_t end = first + 1;
  while (shares_launches && program_of(first) && end < launches_.size() && program_of(end) == program_of(first)) ++end;
  return end;
}

int64_t RunContext::launches(bool shares_launches) const {
  int64_t count = 0;
  for (size_t first = 0; first < launches_.size(); first = end_of_launch(first, shares_launches)) ++count;
  return count;
}

std::vector<cl::Event> RunContext::enqueue_with_events(const cl::CommandQueue& queue) {
  std::vector<cl::Event> events(launches_.size());
  for (size_t which = 0; which < events.size(); ++which) enqueue(launches_[which], queue, &events[which]);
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
  for (const cl::Buffer& arena : std::span(buffers_).subspan(memory_.first_arena)) {
    queue.enqueueFillBuffer(arena, cl_uchar{0xFF}, 0, arena.getInfo<CL_MEM_SIZE>());
  }
}

int64_t RunContext::device_bytes() const {
  return memory_.bytes() + (tile_machine_ ? tile_machine_->device_bytes() : 0);
}

}  // namespace infer
