#pragma once

#include <cstdint>

namespace infer {

// The faults that kernels report, as bits. prelude.cl has the same numbers.
constexpr uint32_t kTimedOut = 1;
constexpr uint32_t kBadIndex = 2;

}  // namespace infer
