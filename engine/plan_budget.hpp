#pragma once

#include <cstdint>
#include <optional>

#include "gpu_backend/executable.hpp"

namespace infer {

/// Two copies of the weights must leave a third of the device's memory for all else.
inline bool has_room_for_two_copies(int64_t weight_bytes, int64_t memory_bytes) {
  return 3 * weight_bytes <= memory_bytes;
}

/// Decides how many of a model's plans are kept, going from the newest to the oldest. Together they may hold the newest
/// one's weights, a second copy where there is room, and an eighth of the device's memory.
class PlanBudget {
 public:
  explicit PlanBudget(int64_t memory_bytes) : memory_bytes_(memory_bytes) {}

  /// Whether all that has been tallied may stay. At the first call it may.
  bool admits(const MemoryTally& tally) {
    if (most_bytes_) return tally.bytes() <= *most_bytes_;
    const int64_t weights = tally.constant_bytes();
    most_bytes_ = (has_room_for_two_copies(weights, memory_bytes_) ? 2 : 1) * weights + memory_bytes_ / 8;
    return true;
  }

 private:
  int64_t memory_bytes_;
  std::optional<int64_t> most_bytes_;
};

}  // namespace infer
