#include "gpu_backend/runtime/device_memory.hpp"

#include "gpu_backend/hopper/machine/schedule.hpp"
#include "gpu_backend/runtime/memory_plan.hpp"

namespace infer {
namespace {

/// Enough for the widest vector, and for whole cache lines.
constexpr int64_t kAlignment = 256;

/// For each value that is written over another, the first value in that memory.
using Owners = std::map<ValueId, ValueId>;

ValueId owner_of(const Owners& owners, ValueId value) { return owners.contains(value) ? owners.at(value) : value; }

Owners owners_of(const std::vector<Step>& steps) {
  Owners owners;
  for (const Step& step : steps) {
    if (const auto& input = step.region.overwritten) owners.emplace(step.region.root, owner_of(owners, *input));
  }
  return owners;
}

/// The memory that an inference touches, by its owner, with the steps over which it must stay intact.
std::map<ValueId, Range> lifetimes_of(const Graph& graph, const std::vector<Step>& steps, const Owners& owners) {
  std::map<ValueId, Range> lifetimes;
  const auto touch = [&](ValueId value, int64_t from, int64_t until) {
    Range& lifetime = lifetimes.try_emplace(owner_of(owners, value), Range{from, until}).first->second;
    lifetime.high = std::max(lifetime.high, until);
  };
  for (int64_t now = 0; const Step& step : steps) {
    // The tiles of a few neighbouring layers run at the same time.
    const int64_t until = now + (std::holds_alternative<TileLayer>(step.kernel) ? kLayersInFlight - 1 : 0);
    touch(step.region.root, now, until);
    for (const ValueId input : step.region.inputs) touch(input, now, until);
    ++now;
  }
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) touch(port.value, 0, std::ssize(steps));
  }
  return lifetimes;
}

}  // namespace

DeviceMemory::DeviceMemory(const Context& context, const Graph& graph, const Steps& steps) : context_(context) {
  const Owners owners = owners_of(steps.each_inference);
  std::vector<ValueId> working;
  std::vector<MemoryRequest> requests;
  for (const auto& [value, lifetime] : lifetimes_of(graph, steps.each_inference, owners)) {
    if (graph[value].is_constant || graph[value].is<Input>()) {
      bytes_ += graph[value].stored_bytes();
    } else {
      working.push_back(value);
      requests.push_back({graph[value].stored_bytes(), lifetime});
    }
  }
  const DeviceInfo& device = context.info();
  const MemoryPlan plan = plan_memory(requests, kAlignment, device.largest_allocation);
  for (const int64_t size : plan.arena_bytes) bytes_ += size;
  if (bytes_ > device.memory_bytes) {
    throw DeviceError(
        "the model needs {} bytes of device memory, but {} has {}. Try a smaller batch or --precision f16.", bytes_,
        device.name, device.memory_bytes);
  }

  for (const int64_t size : plan.arena_bytes) arenas_.push_back(context.allocate(size));
  for (size_t which = 0; const auto& [arena, offset] : plan.places)
    locations_[working[which++]] = {arenas_[arena], offset};
  for (const auto& [value, owner] : owners) locations_[value] = locations_.at(owner);
  for (const Port& input : graph.inputs)
    locations_[input.value] = {context.allocate(graph[input.value].stored_bytes())};
}

void DeviceMemory::poison() const {
  for (const cl::Buffer& arena : arenas_) {
    context_.queue().enqueueFillBuffer(arena, cl_uchar{0xFF}, 0, arena.getInfo<CL_MEM_SIZE>());
  }
}

}  // namespace infer
