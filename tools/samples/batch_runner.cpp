#include "tools/samples/batch_runner.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <semaphore>
#include <thread>
#include <utility>

#include "engine/files/words.hpp"
#include "gpu_backend/device.hpp"
#include "graph/error.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

constexpr int64_t kLargestDefaultBatch = 32;
constexpr int64_t kMostDefaultBatchElements = int64_t{1} << 23;
constexpr int64_t kFarthestReadAhead = 256;
/// A model that refuses this many samples of its own shape before it takes one is at fault itself.
constexpr int64_t kMostFirstRefusals = 3;

/// Gives the samples in order, while threads read those that follow.
class ReadAhead {
 public:
  explicit ReadAhead(const SampleSet& samples) : samples_(samples) {}

  /// Has at least `depth` more on their way, and throws what reading this one threw.
  Sample next(int64_t depth) {
    while (started_ < samples_.size() &&
           std::ssize(pending_) <= std::max(threads_, std::min(depth, kFarthestReadAhead))) {
      // Where no thread can be started, the sample is read when it is needed.
      pending_.push_back(std::async(std::launch::async | std::launch::deferred, &ReadAhead::read, this, started_++));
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
      } catch (const std::exception& error) {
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
    if (!rows_.empty() && !(job_.axes.can_join(rows_.front(), sample.inputs) && may_share_batch(sample.inputs)))
      flush();
    if (rows_.empty()) capacity_ = capacity_for(sample.inputs);
    rows_.push_back(std::move(sample.inputs));
    waiting_.push_back({.outcome = {.index = index, .transform = sample.transform, .photo = sample.photo}});
  }

  int64_t capacity_for(const NamedTensors& sample) const {
    if (!job_.axes.is_row(sample)) return 1;
    if (const auto size = job_.axes.fixed_size() ? job_.axes.fixed_size() : job_.batch)
      return std::max<int64_t>(*size, 1);
    int64_t elements = 1;
    for (const NamedTensor& input : sample) elements += input.tensor.size();
    int64_t capacity = std::clamp<int64_t>(kMostDefaultBatchElements / elements, 1, kLargestDefaultBatch);
    // Padding would cost a sum a whole batch more.
    while (job_.sum && job_.samples.size() % capacity != 0) --capacity;
    return capacity;
  }

  bool may_share_batch(const NamedTensors& row) {
    if (job_.axes.fixed_size() || job_.batch) return true;
    std::vector<Shape> shapes;
    for (const NamedTensor& input : row) shapes.push_back(input.tensor.shape());
    const auto [known, is_new] = is_independent_.try_emplace(shapes);
    if (is_new) known->second = job_.axes.independence(job_.model, row) == Independence::Proven;
    if (!known->second)
      print_note(
          "running the samples one at a time, as they might change one another's results; --batch N runs N together");
    return known->second;
  }

  void flush() {
    if (!rows_.empty()) infer();
    for (Entry& entry : waiting_) {
      try {
        if (!entry.error && !job_.sum) job_.accept(entry.outcome);
      } catch (const JobError&) {
        throw;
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
    if (!std::exchange(is_prepared_, true) && job_.prepare) job_.prepare();
    // A short batch is padded where the model needs that, or where that saves building kernels for one more size.
    const bool is_padded = job_.axes.fixed_size() || (last_full_ && job_.axes.can_join(*last_full_, rows_.front()));
    const int64_t size = is_padded ? capacity_ : std::ssize(rows_);
    if (size == capacity_) last_full_ = rows_.front();
    std::vector<Entry*> entries;
    for (Entry& entry : waiting_) {
      if (!entry.error) entries.push_back(&entry);
    }
    if (rows_.size() > 1 && !attempt(rows_, entries, size)) return;
    // Each fills a batch of the same size by itself, which shows whose fault a failure was.
    for (size_t row = 0; row < rows_.size(); ++row)
      entries[row]->error = attempt({&rows_[row], 1}, {&entries[row], 1}, size);
  }

  /// Runs some rows as one batch. Returns why that failed, if the rows may be the cause.
  std::optional<std::string> attempt(std::span<const NamedTensors> rows, std::span<Entry*> entries, int64_t size) {
    NamedTensors outputs;
    try {
      if (job_.sum) {
        sum(rows, size);
      } else {
        outputs = job_.infer(job_.axes.join(rows, size));
      }
    } catch (const JobError&) {
      throw;
    } catch (const UsageError& error) {
      if (!job_.samples.has_many()) throw;
      return error.what();
    } catch (const ModelError& error) {
      return refusal_of(rows, error);
    } catch (const DeviceError& error) {
      if (!job_.samples.has_many()) throw;
      // A sample that chooses its own shape can be too large.
      if (dynamic_cast<const OutOfMemory*>(&error) != nullptr && size == 1 && has_open_shapes()) return error.what();
      throw DeviceError("{}: {}", job_.samples.files[entries.front()->outcome.index].path.string(), error.what());
    }
    has_run_ = true;
    for (int64_t row = 0; Entry * entry : entries) entry->outcome.outputs = job_.axes.part(outputs, row++, size);
    return std::nullopt;
  }

  /// A model can refuse a sample for its shape, or for values that decide one.
  std::string refusal_of(std::span<const NamedTensors> rows, const ModelError& error) {
    if (const std::optional<std::string> disagreement = find_disagreement(job_.samples.format.inputs, rows.front())) {
      const std::string message = *disagreement + ".\n" + error.what();
      if (!job_.samples.has_many()) throw UsageError("{}", message);
      return message;
    }
    refusals_ += rows.size() == 1 ? 1 : 0;
    const bool is_hopeless = !has_run_ && refusals_ == std::min(job_.samples.size(), kMostFirstRefusals);
    if (!job_.samples.has_many() || (is_hopeless && !has_open_shapes())) throw error;
    return error.what();
  }

  void sum(std::span<const NamedTensors> rows, int64_t size) const {
    job_.sum(job_.axes.join(rows, size), 1);
    if (const int64_t padding = size - std::ssize(rows); padding > 0) {
      job_.sum(job_.axes.join(rows.last(1), size), -static_cast<double>(padding) / static_cast<double>(size));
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
  std::map<std::vector<Shape>, bool> is_independent_;
  bool is_prepared_ = false;
  bool has_run_ = false;  ///< Whether any sample has.
  int64_t refusals_ = 0;  ///< The samples that the model has refused.
  int64_t failures_ = 0;
};

}  // namespace

int64_t run_in_batches(const BatchJob& job) { return Runner(job).run(); }

}  // namespace infer
