#include "gpu_backend/tiles/machine/tile_machine.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <future>
#include <utility>

#include "gpu_backend/kernel_failure.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/machine/schedule.hpp"

namespace infer {
namespace {

/// The kernel's arguments before the buffers.
constexpr cl_uint kFirstBufferArgument = 7;

std::vector<uint64_t> find_addresses(const Context& context, const cl::Program& program,
                                     const std::vector<cl::Buffer>& buffers) {
  std::vector<uint64_t> addresses(buffers.size());
  const cl::Buffer results = context.upload(std::as_bytes(std::span(addresses)));
  cl::Kernel kernel(program, "find_address");
  for (cl_uint which = 0; const cl::Buffer& buffer : buffers) {
    set_arguments(kernel, buffer, results, which++);
    context.queue().enqueueNDRangeKernel(kernel, cl::NullRange, 1);
  }
  context.queue().enqueueReadBuffer(results, CL_TRUE, 0, addresses.size() * sizeof(uint64_t), addresses.data());
  return addresses;
}

/// Puts sections of records one after another, each on a cache line of its own.
class SectionWriter {
 public:
  /// These return where the section starts. The records are read only by `upload`.
  uint32_t add_zeros(size_t bytes) { return add({}, bytes); }
  template <class Record>
  uint32_t add(const std::vector<Record>& records) {
    return add(std::as_bytes(std::span(records)), records.size() * sizeof(Record));
  }
  int64_t bytes() const { return end_; }

  cl::Buffer upload(const Context& context) const {
    const std::shared_ptr<std::byte> staging = context.pinned().take_or_allocate(end_);
    std::memset(staging.get(), 0, end_);
    for (const auto& [start, contents] : sections_)
      std::copy_n(contents.data(), contents.size(), staging.get() + start);
    return context.upload({staging.get(), static_cast<size_t>(end_)});
  }

 private:
  uint32_t add(std::span<const std::byte> contents, size_t bytes) {
    constexpr int64_t kLineBytes = 128;
    const int64_t start = sections_.emplace_back(round_up(end_, kLineBytes), contents).first;
    end_ = start + static_cast<int64_t>(bytes);
    if (end_ > UINT32_MAX) throw KernelFailure(kTileMachineName, "has too many tiles");
    return start;
  }

  std::vector<std::pair<int64_t, std::span<const std::byte>>> sections_;
  int64_t end_ = 0;
};

/// A run waits for this whenever its sizes are new, so a few threads share it.
std::vector<TileSet> cut_all(std::span<const LoadedTiles::Layer> layers, SymbolValues values) {
  constexpr size_t kMostHelpers = 3;
  constexpr size_t kLayersForHelper = 8;
  std::vector<TileSet> sets(layers.size());
  std::atomic<size_t> claimed = 0;
  const auto cut = [&] {
    for (size_t which = claimed++; which < layers.size(); which = claimed++)
      sets[which] = layers[which].tiles->cut(values);
  };
  std::vector<std::future<void>> helpers(std::min(layers.size() / kLayersForHelper, kMostHelpers));
  for (std::future<void>& helper : helpers) helper = std::async(cut);
  cut();
  std::ranges::for_each(helpers, &std::future<void>::get);
  return sets;
}

}  // namespace

LoadedTiles::LoadedTiles(const Context& context, const DeviceInfo& device, const Graph& graph,
                         std::vector<Layer> all_layers, int buffers, TileLibrary& library)
    : architecture(architecture_of(device)),
      groups(tile_groups(device)),
      multiprocessors(device.compute_units),
      layers(std::move(all_layers)),
      hosts(hosts_of(graph)) {
  for (const Port& port : graph.outputs) outputs.insert(port.value);
  if (layers.size() > UINT16_MAX) throw KernelFailure(kTileMachineName, "has too many layers");
  std::vector<std::vector<const TileLayer*>> by_program(layers.back().program + 1);
  for (const Layer& layer : layers) by_program.at(layer.program).push_back(layer.tiles);
  for (const auto& own : by_program)
    programs.push_back({tile_program(architecture, device.cuda_capability, own, buffers)});

  const auto build = [&](const std::string& source) {
    return context.build(source, std::bind_front(edited_ptx, std::cref(architecture)));
  };
  std::map<std::string, std::future<cl::Program>> builds;
  for (const Program& program : programs) {
    const std::string& source = program.written.source;
    if (!library.contains(source)) builds[source] = std::async(std::launch::async, build, source);
  }
  try {
    for (auto& [source, built] : builds) library.emplace(source, built.get());
  } catch (const DeviceError& error) {
    throw KernelFailure(kTileMachineName, fmt::format("failed: {}", error.what()));
  }
  for (Program& program : programs) program.built = library.at(program.written.source);
}

TileMachine::TileMachine(const Context& context, const LoadedTiles& loaded,
                         const std::function<Location(ValueId)>& locate, cl::Buffer status)
    : context_(context), loaded_(loaded), status_(std::move(status)) {
  std::map<ValueId, std::pair<size_t, int64_t>> places;
  const auto add = [&](ValueId value) {
    const auto [buffer, offset] = locate(value);
    const size_t which = std::ranges::find(buffers_, buffer) - buffers_.begin();
    if (which == buffers_.size()) buffers_.push_back(buffer);
    places[value] = {which, offset};
  };
  for (const LoadedTiles::Layer& layer : loaded.layers) {
    add(layer.region->root);
    std::ranges::for_each(layer.region->inputs, add);
  }
  const auto& [written, built] = loaded.programs.front();
  if (std::ssize(buffers_) > written.buffers) throw KernelFailure(kTileMachineName, "reaches too many buffers");
  buffer_addresses_ = find_addresses(context, built, buffers_);
  for (const auto& [value, place] : places) addresses_[value] = buffer_addresses_[place.first] + place.second;

  buffers_.resize(written.buffers, cl::Buffer(buffers_.front()));
  buffer_addresses_.resize(written.buffers, uint64_t{buffer_addresses_.front()});
  for (const LoadedTiles::Program& program : loaded.programs) {
    cl::Kernel& kernel = kernels_.emplace_back(program.built, "run_tiles");
    for (cl_uint index = kFirstBufferArgument; const cl::Buffer& buffer : buffers_) kernel.setArg(index++, buffer);
  }
}

void TileMachine::set_sizes(SymbolValues values) {
  const auto known =
      std::ranges::find_if(lists_, [&](const List& list) { return std::ranges::equal(list.values, values); });
  if (known != lists_.end()) return lists_.splice(lists_.begin(), lists_, known);

  constexpr size_t kMostLists = 128;
  constexpr int64_t kMostBytes = 64 << 20;
  lists_.push_front(make_list(values));
  while (lists_.size() > kMostLists || (lists_.size() > 1 && device_bytes() > kMostBytes)) lists_.pop_back();
}

records::Layer TileMachine::record_of(const LoadedTiles::Layer& layer, const TileSet& set, SymbolValues values) const {
  records::Layer record = set.layer;
  for (size_t which = 0; records::TensorMap & map : record.maps) {
    if (map.element_bytes != 0) map.address += addresses_.at(set.mapped.at(which));
    ++which;
  }
  const Snippet& snippet = layer.tiles->serving(values).snippet;
  const auto sizes = std::ranges::transform(snippet.symbols, record.sizes, [&](int symbol) { return values[symbol]; });
  std::ranges::copy(snippet.numbers, sizes.out);
  if (const std::optional<ValueId> second = layer.tiles->second_weights)
    record.to_second_weights = addresses_.at(*second) - addresses_.at(layer.tiles->weights.value());
  record.pointers[0] = addresses_.at(layer.region->root);
  std::ranges::transform(layer.region->inputs, record.pointers + 1,
                         [&](ValueId input) { return addresses_.at(input); });
  return record;
}

void TileMachine::complete_tiles(const LoadedTiles::Layer& layer, TileSet& set, SymbolValues values) const {
  const TileLayer& own = layer.tiles->serving(values);
  records::Tile shared{.weights = own.weights ? addresses_.at(*own.weights) : 0};
  std::ranges::transform(own.vectors, shared.vectors, [&](ValueId vector) { return addresses_.at(vector); });
  for (int which = 0; which < records::MAPS; ++which) {
    if (set.layer.maps[which].element_bytes != 0) shared.maps |= 1 << which;
  }
  const TileProgram::Numbers& numbers = loaded_.programs[layer.program].written.layers.at(&own);
  const auto complete = [&](records::Tile& tile) {
    tile.variant = set.alternative ? numbers.alternatives.at(*set.alternative) : numbers.variant;
    tile.kind = numbers.kind;
    tile.maps = shared.maps;
    tile.weights += shared.weights;
    std::ranges::transform(tile.vectors, shared.vectors, tile.vectors, std::plus());
  };
  std::ranges::for_each(set.tiles, complete);
  if (set.rehearsal) complete(*set.rehearsal);
}

TileMachine::List TileMachine::make_list(SymbolValues values) const {
  List list{.values = {values.begin(), values.end()}};
  std::vector<TileSet> sets = cut_all(loaded_.layers, values);
  std::vector<ScheduledLayer> scheduled;
  std::vector<records::Layer> layers;
  std::vector<uint32_t> sizes;
  for (const LoadedTiles::Layer& layer : loaded_.layers) {
    TileSet& set = sets[sizes.size()];
    scheduled.push_back({layer.region->root, &set, loaded_.outputs.contains(layer.region->root)});
    layers.push_back(record_of(layer, set, values));
    complete_tiles(layer, set, values);
    sizes.push_back(set.tiles.size() + (set.rehearsal ? 1 : 0));
  }
  std::vector<records::Tile> tiles = schedule(scheduled, loaded_.hosts, loaded_.groups);
  const bool has_neighbours = loaded_.groups > loaded_.multiprocessors;
  list.layer_starts = sort_into_queues(tiles, scheduled, has_neighbours ? loaded_.multiprocessors : 0);

  SectionWriter writer;
  const auto counters = [&](size_t count) { return writer.add_zeros(count * sizeof(uint32_t)); };
  writer.add(layers);
  // Layers that cannot be in flight together share a workspace.
  int64_t largest = 0;
  for (const TileSet& set : sets) {
    if (!set.keeps_workspace) largest = std::max(largest, set.workspace_bytes);
  }
  std::array<uint32_t, kLayersInFlight> workspaces{};
  for (uint32_t& start : workspaces) start = writer.add_zeros(largest);
  for (size_t which = 0; records::Layer & layer : layers) {
    const TileSet& set = sets[which];
    const uint32_t start =
        set.keeps_workspace ? writer.add_zeros(set.workspace_bytes) : workspaces.at(which % kLayersInFlight);
    layer.workspace = start - which * sizeof layer;
    ++which;
  }
  list.sections = {.tiles = writer.add(tiles),
                   .layer_sizes = writer.add(sizes),
                   .addresses = writer.add(buffer_addresses_),
                   .claims = counters(records::QUEUES),
                   .seats = counters(records::SEATS),
                   .finished = counters(layers.size()),
                   .flags = counters(tiles.size()),
                   .meetings = counters(tiles.size())};
  list.buffer = writer.upload(context_);
  list.bytes = writer.bytes();

  if (loaded_.architecture.program.prepares_maps) {
    cl::Kernel prepare(loaded_.programs.front().built, "prepare_maps");
    set_arguments(prepare, list.buffer);
    context_.queue().enqueueNDRangeKernel(prepare, cl::NullRange, layers.size() * records::MAPS, records::MAPS);
  }
  // Inferences run on other queues.
  context_.queue().finish();
  return list;
}

void TileMachine::enqueue(const cl::CommandQueue& queue, int first, int end, cl::Event* event) {
  List& list = lists_.front();
  records::Queues queues{};
  int64_t count = 0;
  for (size_t which = 0; records::Queue & part : queues.each) {
    const std::vector<uint32_t>& starts = list.layer_starts.at(which);
    part = {starts[first], starts[end] - starts[first], list.claims.at(which++)};
    count += part.count;
  }
  const auto groups = static_cast<uint32_t>(std::clamp<int64_t>(count, 1, loaded_.groups));
  if (first == 0) ++list.epoch;
  cl::Kernel& kernel = kernels_[loaded_.layers[first].program];
  set_arguments(kernel, first, end, queues, list.epoch, list.sections, list.buffer, status_);
  const size_t size = loaded_.architecture.group_size;
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, groups * size, size, nullptr, event);
  // Each group claims one tile too many, which tells it to stop.
  list.claims[0] += queues.each[0].count + groups;
  if (queues.each[1].count != 0) list.claims[1] += queues.each[1].count + groups;
}

int64_t TileMachine::device_bytes() const {
  int64_t bytes = 0;
  for (const List& list : lists_) bytes += list.bytes;
  return bytes;
}

}  // namespace infer
