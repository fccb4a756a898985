#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "gpu_backend/driver/opencl.hpp"

namespace infer {

/// A queue for each inference in flight, so that one's copies overlap another's kernels.
class QueuePool {
 public:
  /// Enough to keep the host, both directions of the link and the device busy. More would only take more memory.
  static constexpr size_t kQueues = 4;

  QueuePool(cl::Context context, cl::Device device) : context_(std::move(context)), device_(std::move(device)) {}

  /// The sole use of a queue. It waits until one is free.
  class Turn {
   public:
    explicit Turn(QueuePool& pool);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    const cl::CommandQueue& queue() const { return queue_; }

   private:
    QueuePool& pool_;
    cl::CommandQueue queue_;
  };

 private:
  cl::Context context_;
  cl::Device device_;
  std::mutex mutex_;
  std::condition_variable has_idle_;
  std::vector<cl::CommandQueue> idle_;
  size_t created_ = 0;
};

}  // namespace infer
