#include "gpu_backend/runtime/constants.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "gpu_backend/driver/hash.hpp"

namespace infer {
namespace {

/// A small tensor may have been folded anew for this graph. A large one is the model's own, and slow to read.
std::string key_of(const Tensor& tensor) {
  constexpr size_t kMostHashedBytes = 1 << 16;
  const std::span<const std::byte> bytes = tensor.bytes();
  if (bytes.size() > kMostHashedBytes) return fmt::format("{}+{}", fmt::ptr(bytes.data()), bytes.size());
  return hash_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

/// A key for each stored constant. Those without elements all have the empty one.
std::vector<std::string> keys_of(const Graph& graph, const std::vector<Step>& at_load) {
  std::vector<std::string> keys(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    const auto* data = graph[value].as<Constant>();
    if (data != nullptr && graph[value].is_stored) keys[value] = key_of(data->tensor);
  }
  for (const Step& step : at_load) {
    SnippetSet kernel;
    const Snippet& snippet = std::get<GridKernel>(step.kernel).snippet;
    kernel.add(snippet);
    std::string recipe = fmt::format("{}{}\n", kernel.text(), fmt::join(snippet.numbers, " "));
    for (const ValueId input : step.region.inputs) recipe += keys[input] + "\n";
    keys[step.region.root] = hash_of(recipe);
  }
  return keys;
}

std::set<ValueId> read_by_inferences(const Graph& graph, const std::vector<Step>& steps) {
  std::set<ValueId> values;
  for (const Step& step : steps) values.insert(step.region.inputs.begin(), step.region.inputs.end());
  for (const Port& output : graph.outputs) values.insert(output.value);
  std::erase_if(values, [&](ValueId value) { return !graph[value].is_constant; });
  return values;
}

}  // namespace

void Constants::load(const Context& context, const Graph& graph, const Steps& steps, ConstantPool& pool,
                     const std::function<void(const Step&)>& run) {
  std::erase_if(pool, [](const auto& entry) { return entry.second.expired(); });
  const std::vector<std::string> keys = keys_of(graph, steps.at_load);
  for (const Node& node : graph.nodes) {
    if (node.is<Constant>() && node.is_stored) sources_.push_back(node.as<Constant>()->tensor);
  }

  const std::set<ValueId> kept = read_by_inferences(graph, steps.each_inference);
  for (const ValueId value : kept) {
    if (pool.contains(keys[value])) locations_[value] = pool.at(keys[value]).lock();
  }

  // Backwards, to find the steps that lead to a constant that is still missing.
  std::vector<const Step*> needed;
  std::map<ValueId, const Step*> last_readers;
  for (const Step& step : std::views::reverse(steps.at_load)) {
    const ValueId root = step.region.root;
    if (contains(root) || !(kept.contains(root) || last_readers.contains(root))) continue;
    needed.push_back(&step);
    for (const ValueId input : step.region.inputs) last_readers.try_emplace(input, &step);
  }

  const auto fill = [&](ValueId value, const Location& location) {
    locations_[value] = std::make_shared<const Location>(location);
    const auto* data = graph[value].as<Constant>();
    if (data == nullptr || data->tensor.size() == 0) return;
    const std::span<const std::byte> bytes = data->tensor.bytes();
    context.queue().enqueueWriteBuffer(location.buffer, CL_TRUE, location.offset, bytes.size(), bytes.data());
  };
  const auto bytes_of = [&](ValueId value) -> int64_t {
    const auto* data = graph[value].as<Constant>();
    return data != nullptr ? std::ssize(data->tensor.bytes()) : int64_t{graph[value].stored_bytes()};
  };
  std::vector<ValueId> missing;
  std::ranges::copy_if(kept, std::back_inserter(missing), [&](ValueId value) { return !contains(value); });
  std::vector<int64_t> sizes;
  std::ranges::transform(missing, std::back_inserter(sizes), bytes_of);
  for (size_t which = 0; const Location& location : context.allocate_together(sizes)) fill(missing[which++], location);

  const auto place = [&](ValueId value) {
    if (!contains(value)) fill(value, {context.allocate(bytes_of(value))});
  };
  for (const Step* step : std::views::reverse(needed)) {
    place(step->region.root);
    std::ranges::for_each(step->region.inputs, place);
    run(*step);
    for (const ValueId input : step->region.inputs) {
      if (last_readers[input] == step && !kept.contains(input)) locations_.erase(input);
    }
  }
  // Others may take only what the device is known to have computed.
  context.queue().finish();
  for (const ValueId value : kept) {
    pool.try_emplace(keys[value], locations_[value]);
    const cl::Buffer& buffer = locations_[value]->buffer;
    buffer_sizes_[buffer()] = static_cast<int64_t>(buffer.getInfo<CL_MEM_SIZE>());
  }
}

}  // namespace infer
