#include "gpu_backend/driver/copy_threads.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace infer {
namespace {

/// About 10 µs of one core.
constexpr size_t kPieceBytes = 128 << 10;
/// The link takes four times as long for these as the host does to queue them.
constexpr size_t kFewestAnnouncedPieces = 8;

/// The device reads these next, and is much slower to get them from a core's cache than from memory.
void copy_past_caches(std::span<const std::byte> from, std::byte* to) {
  size_t done = 0;
#ifdef __SSE2__
  constexpr size_t kStep = sizeof(__m128i);
  for (; reinterpret_cast<uintptr_t>(to) % kStep == 0 && done + kStep <= from.size(); done += kStep) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[done])));
  }
  _mm_sfence();
#endif
  std::memcpy(to + done, from.data() + done, from.size() - done);
}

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
    copy_past_caches(from_.subspan(offset, offset_of(piece + 1) - offset), to_ + offset);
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
  has_news_.notify_all();
}

void CopyThreads::help() {
  while (true) {
    std::unique_lock lock(mutex_);
    has_news_.wait(lock, [&] { return is_ending_ || !jobs_.empty(); });
    if (is_ending_) return;
    const std::shared_ptr<Job> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    while (job->copy_a_piece()) {
    }
  }
}

}  // namespace infer
