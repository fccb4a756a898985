#include "gpu_backend/driver/queue_pool.hpp"

namespace infer {

QueuePool::Turn::Turn(QueuePool& pool) : pool_(pool) {
  std::unique_lock lock(pool.mutex_);
  if (pool.idle_.empty() && pool.created_ < kQueues) {
    pool.idle_.emplace_back(pool.context_, pool.device_);
    ++pool.created_;
  }
  pool.has_idle_.wait(lock, [&] { return !pool.idle_.empty(); });
  queue_ = std::move(pool.idle_.back());
  pool.idle_.pop_back();
}

QueuePool::Turn::~Turn() {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.idle_.push_back(std::move(queue_));
  pool_.has_idle_.notify_one();
}

}  // namespace infer
