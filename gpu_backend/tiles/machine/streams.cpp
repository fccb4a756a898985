#include "gpu_backend/tiles/machine/streams.hpp"

#include <algorithm>
#include <functional>

namespace infer {

std::vector<StreamPlan> plan_streams(const Graph& graph, const Region& region, std::span<const Access> accesses) {
  std::vector<StreamPlan> plans;
  for (int pointer = 1; const ValueId input : region.inputs) {
    const auto access = std::ranges::find(accesses, input, &Access::value);
    if (access != accesses.end() && (graph[input].is_constant || graph[input].is<Input>()))
      plans.push_back({*access, pointer, static_cast<int>(size_of(graph[input].storage.type))});
    ++pointer;
  }
  std::ranges::stable_sort(plans, std::greater(), [&](const StreamPlan& plan) {
    return element_count(graph[plan.access.value].shape).typical() * plan.element_bytes;
  });
  plans.resize(std::min(plans.size(), std::size(records::Streams().each)));
  return plans;
}

records::Streams streams_of(std::span<const StreamPlan> plans, SymbolValues values, std::span<const Range> variables) {
  constexpr int64_t kLineBytes = 128;
  records::Streams streams{};
  std::ranges::transform(plans, streams.each, [&](const StreamPlan& plan) {
    const Range offsets = plan.access.offset.at(values).range(variables);
    const int64_t first = offsets.low * plan.element_bytes / kLineBytes;
    const int64_t end = ceil_div((offsets.high + plan.access.width) * plan.element_bytes, kLineBytes);
    return records::Stream{static_cast<uint32_t>(first),
                           static_cast<uint16_t>(std::min<int64_t>(end - first, UINT16_MAX)),
                           static_cast<uint16_t>(plan.pointer)};
  });
  return streams;
}

}  // namespace infer
