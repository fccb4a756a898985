#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace infer {

/// Standing threads that help with large copies on the host, since one core cannot fill pinned memory as fast as a GPU
/// empties it. They start with the first such copy. Any thread may call it.
class CopyThreads {
 public:
  explicit CopyThreads(size_t count) : count_(count) {}
  ~CopyThreads();

  /// Told on the caller's thread of each stretch that has arrived, in order, while later ones are still being copied.
  using Arrival = std::function<void(size_t offset, size_t bytes)>;
  void copy(std::span<const std::byte> from, std::byte* to, const Arrival& arrived);

 private:
  class Job;

  void offer(const std::shared_ptr<Job>& job, size_t helpers);
  void help();

  size_t count_;
  std::mutex mutex_;
  std::condition_variable has_news_;
  std::deque<std::shared_ptr<Job>> jobs_;
  bool is_ending_ = false;
  std::vector<std::jthread> threads_;  ///< Last, so that they end before what they use.
};

}  // namespace infer
