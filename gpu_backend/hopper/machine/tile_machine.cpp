#include "gpu_backend/hopper/machine/tile_machine.hpp"

#include <algorithm>
#include <map>

#include "gpu_backend/hopper/families.hpp"
#include "gpu_backend/hopper/machine/schedule.hpp"
#include "gpu_backend/hopper/machine/tile_program.hpp"

namespace infer {
namespace {

/// The workers, and a warp for each of the four other roles.
constexpr size_t kGroupSize = kWorkers + 128;
/// The claim counter has a cache line to itself.
constexpr int64_t kFirstLayerCounter = 32;

template <class Record>
cl::Buffer upload(const Context& context, const std::vector<Record>& records) {
  return context.upload(std::as_bytes(std::span(records)));
}

cl::Program build(const Context& context, const std::string& source) {
  try {
    return context.build(source, retarget_to_sm_90a);
  } catch (const DeviceError& error) {
    throw KernelFailure(kTileMachineName, fmt::format("failed: {}", error.what()));
  }
}

/// The device address of each value that the layers touch.
std::map<ValueId, uint64_t> find_addresses(const Context& context, const cl::Program& program,
                                           const std::vector<TileMachine::Layer>& layers,
                                           const std::function<Location(ValueId)>& locate) {
  std::map<ValueId, uint64_t> addresses;
  for (const TileMachine::Layer& layer : layers) {
    addresses[layer.region.root];
    for (const ValueId input : layer.region.inputs) addresses[input];
  }
  std::vector<uint64_t> found(addresses.size());
  const cl::Buffer results = upload(context, found);
  cl::Kernel kernel(program, "find_address");
  for (cl_uint which = 0; const auto& entry : addresses) {
    set_arguments(kernel, locate(entry.first).buffer, results, which++);
    context.queue().enqueueNDRangeKernel(kernel, cl::NullRange, 1);
  }
  context.queue().enqueueReadBuffer(results, CL_TRUE, 0, found.size() * sizeof(uint64_t), found.data());
  for (size_t which = 0; auto& [value, address] : addresses) address = found[which++] + locate(value).offset;
  return addresses;
}

LayerRecord record_of(const TileMachine::Layer& layer, const std::map<ValueId, uint64_t>& addresses) {
  LayerRecord record;
  for (size_t which = 0; which < record.maps.size(); ++which) {
    if (const auto& map = layer.tiles.maps.at(which)) {
      record.maps.at(which) = map->request;
      record.maps.at(which).address = addresses.at(map->anchor.value) + map->anchor.byte;
    }
  }
  std::ranges::copy(layer.tiles.numbers, record.numbers.begin());
  record.pointers[0] = addresses.at(layer.region.root);
  for (size_t which = 1; const ValueId input : layer.region.inputs) record.pointers.at(which++) = addresses.at(input);
  return record;
}

}  // namespace

TileMachine::TileMachine(const Context& context, const std::vector<Layer>& layers,
                         const std::function<Location(ValueId)>& locate, const cl::Buffer& status)
    : multiprocessors_(context.info().compute_units), layer_starts_{0} {
  SnippetSet snippets;
  std::vector<int> variants;
  std::vector<uint32_t> sizes;
  std::vector<ScheduledLayer> scheduled;
  int64_t vector_columns = kBlockColumns;
  for (const auto& [region, layer] : layers) {
    vector_columns = std::max(vector_columns, std::ssize(layer.vectors) * layer.tiles.front().record.slot_columns);
    variants.push_back(snippets.add(layer.snippet));
    sizes.push_back(layer.tiles.size());
    layer_starts_.push_back(layer_starts_.back() + sizes.back());
    scheduled.push_back({region.root, layer.tiles});
  }
  const cl::Program program = build(context, tile_program_source(snippets, vector_columns));
  const std::map<ValueId, uint64_t> addresses = find_addresses(context, program, layers, locate);

  std::vector<TileRecord> list = schedule(scheduled, multiprocessors_);
  for (TileRecord& tile : list) {
    tile.variant = variants[tile.layer];
    const TileLayer& layer = layers[tile.layer].tiles;
    if (layer.weights) tile.weights += addresses.at(*layer.weights);
    std::ranges::transform(layer.vectors, tile.vectors.begin(),
                           [&](const Anchor& vector) { return addresses.at(vector.value) + vector.byte; });
  }
  std::vector<LayerRecord> records(layers.size());
  std::ranges::transform(layers, records.begin(), [&](const Layer& layer) { return record_of(layer, addresses); });

  const auto first_flag = static_cast<cl_uint>(kFirstLayerCounter + round_up(std::ssize(layers), 32));
  buffers_ = {upload(context, list), upload(context, records), upload(context, sizes),
              upload(context, std::vector<uint32_t>(first_flag + list.size()))};
  kernel_ = cl::Kernel(program, "run_tiles");
  set_arguments(kernel_, 0U, 0U, 0U, 0U, buffers_[0], buffers_[1], buffers_[2], buffers_[3], first_flag, status);

  cl::Kernel make_maps(program, "make_tensor_maps");
  set_arguments(make_maps, buffers_[1]);
  context.queue().enqueueNDRangeKernel(make_maps, cl::NullRange, layers.size() * 4, 1);
}

void TileMachine::enqueue(const cl::CommandQueue& queue, int first, int end, cl::Event* event) {
  const uint32_t count = layer_starts_[end] - layer_starts_[first];
  const auto groups = static_cast<uint32_t>(std::min<int64_t>(multiprocessors_, count));
  if (first == 0) ++epoch_;
  set_arguments(kernel_, layer_starts_[first], count, claims_, epoch_);
  queue.enqueueNDRangeKernel(kernel_, cl::NullRange, groups * kGroupSize, kGroupSize, nullptr, event);
  // Each group claims one tile too many, which tells it to stop.
  claims_ += count + groups;
}

int64_t TileMachine::device_bytes() const {
  size_t bytes = 0;
  for (const cl::Buffer& buffer : buffers_) bytes += buffer.getInfo<CL_MEM_SIZE>();
  return static_cast<int64_t>(bytes);
}

}  // namespace infer
