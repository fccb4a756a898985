#include "gpu_backend/driver/pinned_pool.hpp"

#include <algorithm>
#include <bit>
#include <new>

#include "graph/data/shape.hpp"

namespace infer {
namespace {

/// Four sizes to each doubling, so that tensors of changing shapes meet their blocks again.
int64_t block_size(int64_t bytes) {
  constexpr int64_t kPage = 4096;
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 4);
  return round_up(std::max<int64_t>(bytes, 1), std::max(step, kPage));
}

}  // namespace

PinnedPool::~PinnedPool() {
  while (!idle_.empty()) release_oldest_idle();
}

std::shared_ptr<std::byte> PinnedPool::take(int64_t bytes) {
  const int64_t size = block_size(bytes);
  std::unique_lock lock(mutex_);
  std::byte* start = nullptr;
  const auto fits = [&](std::byte* idle) {
    return blocks_.at(idle).bytes >= size && blocks_.at(idle).bytes <= 2 * size;
  };
  if (const auto found = std::ranges::find_if(idle_, fits); found != idle_.end()) {
    start = *found;
    idle_.erase(found);
    idle_bytes_ -= blocks_.at(start).bytes;
  } else {
    start = pin(size);
  }
  lock.unlock();
  if (start == nullptr) return nullptr;
  return {start, [pool = shared_from_this()](std::byte* block) { pool->give_back(block); }};
}

std::shared_ptr<std::byte> PinnedPool::take_or_allocate(int64_t bytes) {
  if (std::shared_ptr<std::byte> block = take(bytes)) return block;
  static constexpr std::align_val_t kAsDlpackAsks{256};
  return {static_cast<std::byte*>(operator new(bytes, kAsDlpackAsks)),
          [](std::byte* memory) { operator delete(memory, kAsDlpackAsks); }};
}

bool PinnedPool::holds(std::span<const std::byte> bytes) const {
  const std::scoped_lock lock(mutex_);
  const auto after = blocks_.upper_bound(bytes.data());
  if (after == blocks_.begin()) return false;
  const auto& [start, block] = *std::prev(after);
  return std::less_equal<>()(bytes.data() + bytes.size(), start + block.bytes);
}

std::byte* PinnedPool::pin(int64_t bytes) {
  if (bytes_ - idle_bytes_ + bytes > most_bytes_) return nullptr;
  while (bytes_ + bytes > most_bytes_) release_oldest_idle();
  try {
    const cl::Buffer buffer(queue_.getInfo<CL_QUEUE_CONTEXT>(), CL_MEM_ALLOC_HOST_PTR, bytes);
    auto* start =
        static_cast<std::byte*>(queue_.enqueueMapBuffer(buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes));
    blocks_.emplace(start, Block{buffer, bytes});
    bytes_ += bytes;
    return start;
  } catch (const cl::Error&) {
    return nullptr;
  }
}

void PinnedPool::give_back(std::byte* start) {
  const std::scoped_lock lock(mutex_);
  idle_.push_front(start);
  idle_bytes_ += blocks_.at(start).bytes;
  while (idle_bytes_ > most_bytes_ / 4) release_oldest_idle();
}

void PinnedPool::release_oldest_idle() {
  const auto block = blocks_.extract(idle_.back());
  idle_.pop_back();
  idle_bytes_ -= block.mapped().bytes;
  bytes_ -= block.mapped().bytes;
  // With the C calls, since a deleter must not throw.
  clEnqueueUnmapMemObject(queue_(), block.mapped().buffer(), block.key(), 0, nullptr, nullptr);
  clFinish(queue_());
}

}  // namespace infer
