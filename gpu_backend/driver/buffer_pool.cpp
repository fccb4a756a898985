#include "gpu_backend/driver/buffer_pool.hpp"

#include <algorithm>
#include <utility>

namespace infer {

std::optional<BufferPool::Entry> BufferPool::take(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(idle_, [&](const Entry& entry) { return entry.bytes >= bytes && entry.bytes <= 2 * bytes; });
  if (found == idle_.end()) return std::nullopt;
  Entry entry = std::move(*found);
  idle_.erase(found);
  bytes_ -= entry.bytes;
  return entry;
}

void BufferPool::give(Entry entry) {
  constexpr size_t kMostIdle = 64;
  const std::scoped_lock lock(mutex_);
  bytes_ += entry.bytes;
  idle_.push_front(std::move(entry));
  for (; bytes_ > most_bytes_ || idle_.size() > kMostIdle; idle_.pop_back()) bytes_ -= idle_.back().bytes;
}

}  // namespace infer
