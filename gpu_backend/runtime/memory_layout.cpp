#include "gpu_backend/runtime/memory_layout.hpp"

#include <numeric>
#include <utility>

#include "gpu_backend/tiles/machine/schedule.hpp"

namespace infer {
namespace {

/// Enough for the widest vector, and for whole cache lines.
constexpr int64_t kAlignment = 256;
/// Up to here, a copy on the host takes less time than queueing another one to the device.
constexpr int64_t kMostSmallPortBytes = 32 << 10;
constexpr int64_t kMostSmallPortsBytes = 1 << 20;

/// For each value that is written over another or lies inside one, the first value in that memory.
using Owners = std::map<ValueId, ValueId>;

ValueId owner_of(const Owners& owners, ValueId value) { return owners.contains(value) ? owners.at(value) : value; }

Owners owners_of(const Graph& graph, const std::vector<Step>& steps) {
  Owners owners;
  for (ValueId value = 0; const ValueId host : hosts_of(graph)) {
    if (host != value) owners.emplace(value, host);
    ++value;
  }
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
    lifetime = {std::min(lifetime.low, from), std::max(lifetime.high, until)};
  };
  for (int64_t now = 0; const Step& step : steps) {
    // The tiles of neighbouring layers run at the same time, and those of an output wait only for what they read.
    const bool is_tiled = std::holds_alternative<TileLayer>(step.kernel);
    const bool may_run_early = is_tiled && std::ranges::count(graph.outputs, step.region.root, &Port::value) != 0;
    const int64_t until = now + (is_tiled ? kLayersInFlight - 1 : 0);
    touch(step.region.root, may_run_early ? 0 : now, until);
    for (const ValueId input : step.region.inputs) touch(input, now, until);
    ++now;
  }
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) touch(port.value, std::ssize(steps), std::ssize(steps));
  }
  return lifetimes;
}

}  // namespace

int64_t MemoryLayout::bytes() const { return std::reduce(buffer_bytes.begin(), buffer_bytes.end(), constant_bytes); }

MemoryLayout lay_out_memory(const Plan& plan, const std::vector<int64_t>& room, const DeviceInfo& device) {
  const Graph& graph = plan.graph;
  const std::vector<Step>& steps = plan.steps.each_inference;
  const Owners owners = owners_of(graph, steps);
  MemoryLayout layout{.buffer_bytes = {kAlignment}};
  const auto place_if_small = [&](ValueId value) {
    const int64_t bytes = round_up(room[value], kAlignment);
    int64_t& end = layout.buffer_bytes[MemoryLayout::kSmallPorts];
    if (graph[value].is_constant || layout.places.contains(value) || bytes > kMostSmallPortBytes) return;
    if (end + bytes > std::min(kMostSmallPortsBytes, device.largest_allocation)) return;
    layout.places[value] = {MemoryLayout::kSmallPorts, std::exchange(end, end + bytes)};
  };
  for (const Port& output : graph.outputs) place_if_small(owner_of(owners, output.value));
  for (const Port& input : graph.inputs) place_if_small(input.value);

  const std::map<ValueId, Range> lifetimes = lifetimes_of(graph, steps, owners);
  const auto place_the_rest = [&](bool of_inputs) {
    std::vector<ValueId> values;
    std::vector<MemoryRequest> requests;
    for (const auto& [value, lifetime] : lifetimes) {
      if (graph[value].is_constant || graph[value].is<Input>() != of_inputs || layout.places.contains(value)) continue;
      values.push_back(value);
      requests.push_back({room[value], lifetime});
    }
    const MemoryPlan packed = plan_memory(requests, kAlignment, device.largest_allocation);
    const auto first = static_cast<int>(layout.buffer_bytes.size());
    layout.buffer_bytes.insert(layout.buffer_bytes.end(), packed.arena_bytes.begin(), packed.arena_bytes.end());
    for (size_t which = 0; const auto& [arena, offset] : packed.places)
      layout.places[values[which++]] = {first + arena, offset};
  };
  place_the_rest(true);
  layout.first_arena = layout.buffer_bytes.size();
  place_the_rest(false);
  for (const auto& [value, lifetime] : lifetimes) {
    if (graph[value].is_constant) layout.constant_bytes += room[value];
  }
  for (const auto& [value, owner] : owners) layout.places[value] = layout.places.at(owner);

  if (layout.bytes() > device.memory_bytes) {
    throw OutOfMemory(
        "the model needs {} bytes of device memory, but {} has {}. Try a smaller batch or `precision` f16.",
        layout.bytes(), device.name, device.memory_bytes);
  }
  return layout;
}

}  // namespace infer
