#include "gpu_backend/driver/copy_threads.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>

namespace infer {
namespace {

/// About 20 µs of one core, which is what it takes to wake another.
constexpr size_t kPieceBytes = 256 << 10;
/// The link takes four times as long for these as the host does to queue them.
constexpr size_t kFewestAnnouncedPieces = 4;

}  // namespace

/// A copy in pieces, which threads claim in order.
class CopyThreads::Job {
 public:
  Job(std::span<const std::byte> from, std::byte* to)
      : from_(from), to_(to), is_done_((from.size() + kPieceBytes - 1) / kPieceBytes) {}

  size_t pieces() const { return is_done_.size(); }
  bool is_done(size_t piece) const { return is_done_[piece]; }
  size_t offset_of(size_t piece) const { return std::min(piece * kPieceBytes, from_.size()); }

  /// False if all are claimed.
  bool copy_a_piece() {
    const size_t piece = claimed_++;
    if (piece >= pieces()) return false;
    const size_t offset = offset_of(piece);
    std::memcpy(to_ + offset, from_.data() + offset, offset_of(piece + 1) - offset);
    is_done_[piece] = true;
    return true;
  }

 private:
  std::span<const std::byte> from_;
  std::byte* to_;
  std::vector<std::atomic<bool>> is_done_;
  std::atomic<size_t> claimed_ = 0;
};

CopyThreads::~CopyThreads() {
  const std::scoped_lock lock(mutex_);
  is_ending_ = true;
  has_news_.notify_all();
}

void CopyThreads::copy(std::span<const std::byte> from, std::byte* to, const Arrival& arrived) {
  const auto job = std::make_shared<Job>(from, to);
  if (job->pieces() >= kFewestAnnouncedPieces) offer(job, job->pieces() / 2);
  // Helpers use the caller's memory until the last piece is done, so a failure waits for that.
  std::exception_ptr failure;
  for (size_t announced = 0, done = 0; announced < job->pieces();) {
    if (!job->copy_a_piece()) std::this_thread::yield();
    while (done < job->pieces() && job->is_done(done)) ++done;
    if (done < std::min(announced + kFewestAnnouncedPieces, job->pieces())) continue;
    try {
      if (!failure) arrived(job->offset_of(announced), job->offset_of(done) - job->offset_of(announced));
    } catch (...) {
      failure = std::current_exception();
    }
    announced = done;
  }
  if (failure) std::rethrow_exception(failure);
}

void CopyThreads::offer(const std::shared_ptr<Job>& job, size_t helpers) {
  if (count_ == 0) return;
  {
    const std::scoped_lock lock(mutex_);
    while (threads_.size() < count_) threads_.emplace_back(&CopyThreads::help, this);
    jobs_.insert(jobs_.end(), std::min(helpers, count_), job);
  }
  has_news_.notify_one();
}

void CopyThreads::help() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_news_.wait(lock, [&] { return is_ending_ || !jobs_.empty(); });
    if (is_ending_) return;
    const std::shared_ptr<Job> job = std::move(jobs_.front());
    jobs_.pop_front();
    const bool wants_more = !jobs_.empty();
    lock.unlock();
    // Waking is slow, so the caller leaves all but the first to its helpers.
    if (wants_more) has_news_.notify_all();
    while (job->copy_a_piece()) {
    }
  }
}

}  // namespace infer
