#include "gpu_backend/tiles/machine/rehearsals.hpp"

#include <map>

namespace infer {

std::vector<bool> choose_rehearsals(std::span<const FunctionUse> layers) {
  // More than the L2 cache holds, since most bytes are counted twice: as they are written and as they are read.
  constexpr int64_t kBytesThatEvict = 48 << 20;
  std::map<std::pair<size_t, int>, int64_t> last_uses;
  std::vector<bool> chosen;
  for (int64_t moved = 0; const auto& [function, bytes] : layers) {
    const auto last = last_uses.find(function);
    chosen.push_back(last == last_uses.end() || moved - last->second > kBytesThatEvict);
    last_uses[function] = moved += bytes;
  }
  return chosen;
}

}  // namespace infer
