#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>

#include "gpu_backend/driver/opencl.hpp"

namespace infer {

/// Device buffers whose tensors have ended. A GPU stops all its work to free one, so a few wait for the next tensor.
class BufferPool {
 public:
  explicit BufferPool(int64_t most_bytes) : most_bytes_(most_bytes) {}

  struct Entry {
    cl::Buffer buffer;
    int64_t bytes;
  };

  /// One that is large enough, but not twice so.
  std::optional<Entry> take(int64_t bytes);
  void give(Entry entry);

 private:
  int64_t most_bytes_;
  std::mutex mutex_;
  std::list<Entry> idle_;  ///< The most recently used comes first.
  int64_t bytes_ = 0;
};

}  // namespace infer
