#pragma once

#include <cstdint>

namespace infer {

// The faults that kernels report, as bits. prelude.cl has the same numbers.
constexpr uint32_t kTimedOut = 1;
constexpr uint32_t kBadIndex = 2;
constexpr uint32_t kOverflow = 4;  ///< It is tested first, since infinities can become bad indices.
constexpr uint32_t kMoved = 8;     ///< The driver has moved a buffer that tiles reach by address, so they did not run.

}  // namespace infer
