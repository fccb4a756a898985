#pragma once

#include <cstdint>

namespace simulator {

/// Where a byte of shared memory lies when the 16-byte chunks of rows of this width are shuffled. A width of 16 leaves
/// it in place.
constexpr uint32_t swizzled(uint32_t address, uint32_t width) { return address ^ (address >> 3 & (width - 16)); }

}  // namespace simulator
