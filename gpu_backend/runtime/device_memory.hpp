#pragma once

#include <functional>
#include <map>
#include <vector>

#include "gpu_backend/runtime/context.hpp"
#include "gpu_backend/runtime/steps.hpp"

namespace infer {

/// Where a graph's stored values lie. Inputs and constants have a buffer each, and the rest share arenas.
class DeviceMemory {
 public:
  /// Allocates the inputs and the arenas. Throws a DeviceError if the graph cannot fit on the device.
  DeviceMemory(const Context& context, const Graph& graph, const Steps& steps);

  /// Uploads the constants and computes the derived ones, each by `run`. Those that only served to compute others are
  /// released as soon as they have. `graph` and `steps` are the constructor's.
  void load_constants(const Graph& graph, const Steps& steps, const std::function<void(const Step&)>& run);

  const Location& operator[](ValueId value) const { return locations_.at(value); }

  /// Fills the arenas with NaNs.
  void poison() const;
  int64_t bytes() const { return bytes_; }

 private:
  void place_constant(const Graph& graph, ValueId value);

  const Context& context_;
  std::map<ValueId, Location> locations_;
  std::vector<cl::Buffer> arenas_;
  int64_t bytes_ = 0;
};

}  // namespace infer
