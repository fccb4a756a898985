#pragma once

#include <functional>
#include <vector>

#include "gpu_backend/hopper/tile_layer.hpp"
#include "gpu_backend/runtime/context.hpp"

namespace infer {

/// The host's side of tile_machine.cl: one program and one list for all of a graph's tile layers.
class TileMachine {
 public:
  struct Layer {
    Region region;
    TileLayer tiles;
  };

  /// `locate` gives the place of any value that the layers touch.
  TileMachine(const Context& context, const std::vector<Layer>& layers, const std::function<Location(ValueId)>& locate,
              const cl::Buffer& status);

  /// Runs the layers from `first` up to `end` in one launch. Each inference runs every layer once, in order.
  void enqueue(const cl::CommandQueue& queue, int first, int end, cl::Event* event);

  int64_t device_bytes() const;

 private:
  int64_t multiprocessors_;
  std::vector<uint32_t> layer_starts_;  ///< In the list, with its end last.
  std::vector<cl::Buffer> buffers_;
  cl::Kernel kernel_;
  uint32_t epoch_ = 0;
  uint32_t claims_ = 0;
};

}  // namespace infer
