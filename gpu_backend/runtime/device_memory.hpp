#pragma once

#include <map>
#include <vector>

#include "gpu_backend/runtime/context.hpp"
#include "gpu_backend/runtime/steps.hpp"

namespace infer {

/// Where the stored values lie that are not constant. Inputs have a buffer each, and the rest share arenas.
class DeviceMemory {
 public:
  /// Allocates the inputs and the arenas. Throws a DeviceError if the graph cannot fit on the device.
  DeviceMemory(const Context& context, const Graph& graph, const Steps& steps);

  const Location& operator[](ValueId value) const { return locations_.at(value); }

  /// Fills the arenas with NaNs.
  void poison() const;
  /// With those of the constants.
  int64_t bytes() const { return bytes_; }

 private:
  const Context& context_;
  std::map<ValueId, Location> locations_;
  std::vector<cl::Buffer> arenas_;
  int64_t bytes_ = 0;
};

}  // namespace infer
