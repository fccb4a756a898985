#pragma once

#include <span>

#include "gpu_backend/runtime/transfer.hpp"

namespace infer {

/// An inference that has been queued, for kernels that take its outputs and make the next one's inputs.
struct Sequel {
  const cl::CommandQueue& queue;
  const cl::Buffer& status;  ///< Starts with the word of status_word.hpp.
  std::span<const DevicePort> inputs;
  std::span<const DevicePort> outputs;
  int64_t round;  ///< The number of inferences before it.
};

}  // namespace infer
