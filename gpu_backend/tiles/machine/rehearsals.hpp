#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace infer {

/// A layer's use of a function.
struct FunctionUse {
  std::pair<size_t, int> function;  ///< Its program, and its number there.
  int64_t bytes;                    ///< That the layer reads and writes.
};

/// Which layers need their rehearsal, because the cache has probably lost their function's code. All multiprocessors
/// would wait for each of its lines in turn, up to 8 µs in all, and PTX gives no address from which to prefetch them.
std::vector<bool> choose_rehearsals(std::span<const FunctionUse> layers);

}  // namespace infer
