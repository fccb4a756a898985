#pragma once

#include <memory>

#include "gpu_backend/driver/context.hpp"

namespace infer {

/// Where a DeviceTensor lies.
struct Placement {
  Device device;
  Location location;
  /// Keeps others from that memory: the loan of a run context whose output it is, or of a spare buffer.
  std::shared_ptr<const void> lender;
  bool is_resident = false;  ///< See `resident_zeros`.
};

}  // namespace infer
