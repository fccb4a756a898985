#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "gpu_backend/driver/opencl.hpp"

namespace infer {

/// Host memory that the device reaches by itself, several times as fast as ordinary memory. To pin a page takes far
/// longer than to copy it, so blocks are kept for the next taker. Any thread may call it.
class PinnedPool : public std::enable_shared_from_this<PinnedPool> {
 public:
  /// It never holds more than `most_bytes`, and keeps up to a quarter of that idle.
  PinnedPool(cl::CommandQueue queue, int64_t most_bytes) : queue_(std::move(queue)), most_bytes_(most_bytes) {}
  ~PinnedPool();

  /// A block that goes back when its last holder ends. Null past the limit, or if the driver has no more.
  std::shared_ptr<std::byte> take(int64_t bytes);
  /// The same, but ordinary memory in place of null.
  std::shared_ptr<std::byte> take_or_allocate(int64_t bytes);

  bool holds(std::span<const std::byte> bytes) const;

 private:
  struct Block {
    cl::Buffer buffer;
    int64_t bytes;
  };

  std::byte* pin(int64_t bytes);
  void give_back(std::byte* start);
  void release_oldest_idle();

  cl::CommandQueue queue_;
  int64_t most_bytes_;
  mutable std::mutex mutex_;
  std::map<std::byte*, Block, std::less<>> blocks_;
  std::list<std::byte*> idle_;  ///< The most recently used comes first.
  int64_t bytes_ = 0;
  int64_t idle_bytes_ = 0;
};

}  // namespace infer
