#include "tools/samples/batch_runner.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <semaphore>
#include <thread>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

constexpr int64_t kLargestDefaultBatch = 32;
constexpr int64_t kMostDefaultBatchElements = int64_t{1} << 23;
constexpr int64_t kFarthestReadAhead = 256;

/// Gives the samples in order, while threads read those that follow.
class ReadAhead {
 public:
  explicit ReadAhead(const SampleSet& samples) : samples_(samples) {}

  /// Has at least `depth` more on their way, and throws what reading this one threw.
  Sample next(int64_t depth) {
    while (started_ < samples_.size() &&
           std::ssize(pending_) <= std::max(threads_, std::min(depth, kFarthestReadAhead))) {
      pending_.push_back(std::async(std::launch::async, &ReadAhead::read, this, started_++));
    }
    std::future<Sample> sample = std::move(pending_.front());
    pending_.pop_front();
    return sample.get();
  }

 private:
  /// A decoded photo can be a thousand times its sample's size, so only as many are held as there are cores.
  Sample read(int64_t which) {
    free_threads_.acquire();
    const std::unique_ptr<Semaphore, void (*)(Semaphore*)> turn(&free_threads_, [](Semaphore* own) { own->release(); });
    return samples_.load(which);
  }

  using Semaphore = std::counting_semaphore<>;

  const SampleSet& samples_;
  int64_t threads_ = std::max(2U, std::thread::hardware_concurrency());
  Semaphore free_threads_{threads_};
  int64_t started_ = 0;
  std::deque<std::future<Sample>> pending_;  ///< Last, since its destructor waits for threads that use the rest.
};

class Runner {
 public:
  explicit Runner(const BatchJob& job) : job_(job), progress_(job.samples.size()) {}

  int64_t run() {
    ReadAhead reader(job_.samples);
    for (int64_t index = 0; index < job_.samples.size(); ++index) {
      std::optional<Sample> sample;
      try {
        sample = reader.next(capacity_);
      } catch (const UsageError& error) {
        if (!job_.samples.has_many()) throw;
        waiting_.push_back({.outcome = {.index = index}, .error = error.what()});
      }
      if (sample) add(index, std::move(*sample));
      if (rows_.empty() || std::ssize(rows_) == capacity_) flush();
    }
    flush();
    if (failures_ > 0) print_error(fmt::format("{} of {} failed", failures_, counted(job_.samples.size(), "sample")));
    return failures_;
  }

 private:
  /// A sample in the batch that is being gathered, or a failed one between such.
  struct Entry {
    Outcome outcome;
    std::optional<std::string> error;
  };

  void add(int64_t index, Sample sample) {
    if (!rows_.empty() && !job_.axes.can_join(rows_.front(), sample.inputs)) flush();
    if (rows_.empty()) capacity_ = capacity_for(sample.inputs);
    rows_.push_back(std::move(sample.inputs));
    waiting_.push_back({.outcome = {.index = index, .transform = sample.transform}});
  }

  int64_t capacity_for(const NamedTensors& sample) const {
    if (!job_.axes.is_row(sample)) return 1;
    if (const auto size = job_.axes.fixed_size() ? job_.axes.fixed_size() : job_.batch)
      return std::max<int64_t>(*size, 1);
    if (!job_.axes.is_declared_throughout()) return 1;
    int64_t elements = 1;
    for (const NamedTensor& input : sample) elements += input.tensor.size();
    int64_t capacity = std::clamp<int64_t>(kMostDefaultBatchElements / elements, 1, kLargestDefaultBatch);
    // Padding would cost a sum a whole batch more.
    while (job_.sum && job_.samples.size() % capacity != 0) --capacity;
    return capacity;
  }

  void flush() {
    if (!rows_.empty()) infer();
    for (Entry& entry : waiting_) {
      try {
        if (!entry.error && !job_.sum) job_.accept(entry.outcome);
      } catch (const UsageError& error) {
        if (!job_.samples.has_many()) throw;
        entry.error = error.what();
      }
      if (entry.error) reject(job_.samples.files[entry.outcome.index].path, *entry.error);
      progress_.advance();
    }
    waiting_.clear();
    rows_.clear();
  }

  void reject(const std::filesystem::path& sample, const std::string& message) {
    ++failures_;
    const bool names_sample = message.find(sample.string()) != std::string::npos;
    print_error(names_sample ? message : sample.string() + ": " + message);
    if (job_.reject) job_.reject(sample, message);
  }

  void infer() {
    // A short batch is padded where the model needs that, or where that saves building kernels for one more size.
    const bool is_padded = job_.axes.fixed_size() || (last_full_ && job_.axes.can_join(*last_full_, rows_.front()));
    const int64_t size = is_padded ? capacity_ : std::ssize(rows_);
    if (size == capacity_) last_full_ = rows_.front();
    try {
      if (job_.sum) return sum(size);
      const NamedTensors outputs = job_.infer(job_.axes.join(rows_, size));
      for (int64_t row = 0; Entry & entry : waiting_) {
        if (!entry.error) entry.outcome.outputs = job_.axes.part(outputs, row++, size);
      }
    } catch (const ModelError& error) {
      const std::optional<std::string> disagreement = find_disagreement(job_.samples.format.inputs, rows_.front());
      const std::string message = disagreement ? *disagreement + ".\n" + error.what() : error.what();
      if (disagreement && !job_.samples.has_many()) throw UsageError("{}", message);
      // Where samples choose their own shapes, it may be these samples that the model cannot take.
      if (!disagreement && (!job_.samples.has_many() || !has_open_shapes())) throw;
      for (Entry& entry : waiting_) entry.error = entry.error.value_or(message);
    }
  }

  void sum(int64_t size) const {
    job_.sum(job_.axes.join(rows_, size), 1);
    if (const int64_t padding = size - std::ssize(rows_); padding > 0) {
      job_.sum(job_.axes.join({&rows_.back(), 1}, size), -static_cast<double>(padding) / static_cast<double>(size));
    }
  }

  bool has_open_shapes() const {
    return std::ranges::any_of(job_.samples.format.inputs, [](const PortDeclaration& input) {
      return !input.shape || (!open_axes(input).empty() && open_axes(input).back() > 0);
    });
  }

  const BatchJob& job_;
  ProgressBar progress_;
  std::vector<Entry> waiting_;
  std::vector<NamedTensors> rows_;  ///< Of the entries that have no error.
  int64_t capacity_ = 1;
  std::optional<NamedTensors> last_full_;  ///< A row of the last batch that ran at its capacity.
  int64_t failures_ = 0;
};

}  // namespace

int64_t run_in_batches(const BatchJob& job) { return Runner(job).run(); }

}  // namespace infer
