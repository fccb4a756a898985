#pragma once

#include <array>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gpu_backend/driver/context.hpp"
#include "gpu_backend/tiles/machine/queues.hpp"
#include "gpu_backend/tiles/machine/tile_program.hpp"

namespace infer {

/// The tile programs that have been built for a model, by their source.
using TileLibrary = std::map<std::string, cl::Program>;

/// A plan's tile layers and their built programs. It never changes, so runs share it.
struct LoadedTiles {
  struct Layer {
    const Region* region;
    const TileLayer* tiles;
    size_t program;
  };
  struct Program {
    TileProgram written;
    cl::Program built;
  };

  /// The layers outlive it, and reach at most so many buffers. Throws a KernelFailure if a program cannot be built.
  LoadedTiles(const Context& context, const DeviceInfo& device, const Graph& graph, std::vector<Layer> all_layers,
              int buffers, TileLibrary& library);

  const Architecture& architecture;
  int64_t groups;
  int64_t multiprocessors;
  std::vector<Layer> layers;
  std::vector<ValueId> hosts;
  std::set<ValueId> outputs;
  std::vector<Program> programs;
};

/// What one run changes of the tile machine: addresses, the list for its sizes, and the counters of progress.cl.
class TileMachine {
 public:
  /// `locate` gives the place of any value that the layers touch.
  TileMachine(const Context& context, const LoadedTiles& loaded, const std::function<Location(ValueId)>& locate,
              cl::Buffer status);

  /// Must come before the first `enqueue`.
  void set_sizes(SymbolValues values);
  /// Runs the layers from `first` up to `end` in one launch, for which they need one program. Each inference runs
  /// every layer once, in order.
  void enqueue(const cl::CommandQueue& queue, int first, int end, cl::Event* event);

  int64_t device_bytes() const;

 private:
  /// All that is on the device for one set of sizes.
  struct List {
    std::vector<int64_t> values;
    LayerStarts layer_starts;
    records::Sections sections;
    cl::Buffer buffer;
    int64_t bytes;
    uint32_t epoch = 0;
    std::array<uint32_t, records::QUEUES> claims{};
  };

  List make_list(SymbolValues values) const;
  /// Gives them their numbers and their addresses.
  void complete_tiles(const LoadedTiles::Layer& layer, TileSet& set, SymbolValues values) const;
  records::Layer record_of(const LoadedTiles::Layer& layer, const TileSet& set, SymbolValues values) const;

  const Context& context_;
  const LoadedTiles& loaded_;
  cl::Buffer status_;
  std::vector<cl::Buffer> buffers_;
  std::vector<uint64_t> buffer_addresses_;
  std::map<ValueId, uint64_t> addresses_;
  std::vector<cl::Kernel> kernels_;  ///< One for each program.
  std::list<List> lists_;            ///< The one in use comes first, and then those used before it.
};

}  // namespace infer
