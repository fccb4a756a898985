#pragma once

#include <memory>

#include "gpu_backend/runtime/context.hpp"

namespace infer {

/// Where a DeviceTensor lies.
struct Placement {
  Device device;
  Location location;
  /// The run context whose output it is, which meanwhile serves no other inference. Null for a buffer of its own.
  std::shared_ptr<const void> lender;
};

}  // namespace infer
