#pragma once

#include <map>
#include <vector>

#include "gpu_backend/runtime/memory_plan.hpp"
#include "gpu_backend/runtime/plan.hpp"

namespace infer {

/// Where a run context keeps the stored values that are not constant.
///
/// A copy between host and device costs about as much as a launch, however small it is. So the first buffer holds the
/// kernels' status word, then the small outputs, then the small inputs, and one copy each way serves them all. The
/// larger inputs lie together in the next, and the other values share arenas.
struct MemoryLayout {
  static constexpr int kSmallPorts = 0;

  std::map<ValueId, MemoryPlan::Place> places;
  std::vector<int64_t> buffer_bytes;
  size_t first_arena = 0;  ///< Among the buffers.
  int64_t constant_bytes = 0;

  /// With those of the constants.
  int64_t bytes() const;
};

/// Gives each value its entry of `room`, in bytes. Throws OutOfMemory if that cannot fit on the device.
MemoryLayout lay_out_memory(const Plan& plan, const std::vector<int64_t>& room, const DeviceInfo& device);

}  // namespace infer
