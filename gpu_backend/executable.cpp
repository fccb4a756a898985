#include "gpu_backend/executable.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "gpu_backend/bad_index.hpp"
#include "gpu_backend/fast_paths.hpp"
#include "gpu_backend/half_overflow.hpp"
#include "gpu_backend/runtime/run_context.hpp"
#include "gpu_backend/runtime/sequel.hpp"
#include "gpu_backend/runtime/status_word.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "graph/analysis/open_extents.hpp"

namespace infer {
namespace {

LayerProfile describe(const Plan& plan, const Graph& graph, const Step& step) {
  const Node& root = graph[step.region.root];
  return {.problem = problem_name(graph, step.region),
          .origins = origins_of(graph, step.region),
          .kernel = step.configuration,
          .precision = std::string(name_of(step.arithmetic)),
          .layout = root.storage.layout.name(root.shape.size()),
          .missed = std::string(missed_fast_path({graph, step.region, plan.device, plan.options}, step.configuration)),
          .work = work_of(graph, step.region)};
}

RunContext::Residents residents_among(std::span<const AnyTensor> inputs) {
  RunContext::Residents residents;
  for (size_t which = 0; which < inputs.size(); ++which) {
    const auto* remote = std::get_if<DeviceTensor>(&inputs[which]);
    if (remote == nullptr || !remote->placement->is_resident) continue;
    residents.resize(inputs.size());
    residents[which] = remote->placement;
  }
  return residents;
}

double median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

}  // namespace

SharedParts::SharedParts() : parts_(std::make_shared<LoadedParts>()) {}

class Executable::Implementation : public std::enable_shared_from_this<Implementation> {
 public:
  Implementation(std::shared_ptr<const LoadedPlan> loaded, const ExecutionOptions& options, SymbolValues values)
      : loaded_(std::move(loaded)),
        context_(loaded_->device().context()),
        poisons_(options.poison_memory),
        shares_launches_(options.share_launches) {
    const RunContext& first =
        *idle_.emplace_back(std::make_unique<RunContext>(loaded_, RunContext::Residents(), values));
    launches_ = {first.launches(false), first.launches(true)};
    device_bytes_ = first.device_bytes();
    constant_bytes_ = first.constant_bytes();
  }

  const LoadedPlan& loaded() const { return *loaded_; }
  int64_t launches() const { return launches_.at(shares_launches_ ? 1 : 0); }
  int64_t device_bytes() const { return device_bytes_; }
  int64_t constant_bytes() const { return constant_bytes_; }

  std::vector<AnyTensor> run(std::span<const AnyTensor> inputs, const std::vector<bool>& stays, SymbolValues values) {
    Transfer::Fetched fetched;
    with_inputs(inputs, values, [&](const std::shared_ptr<Loan>& loan, const cl::CommandQueue& queue) {
      const auto attempt = [&] {
        enqueue(*loan->run, queue);
        return fetch(loan, queue, stays);
      };
      fetched = attempt();
      if ((fetched.status & kMoved) != 0) {
        loan->run->find_buffers_again();
        fetched = attempt();
      }
      if ((fetched.status & kTimedOut) != 0) {
        // In launches of their own, layers find all that they wait for done.
        shares_launches_ = false;
        fetched = attempt();
      }
    });
    if ((fetched.status & kMoved) != 0) throw KernelFailure(kTileMachineName, "cannot keep its buffers in place");
    if ((fetched.status & kTimedOut) != 0) {
      const std::vector<Step>& steps = loaded_->plan().steps.each_inference;
      const auto suspect = std::ranges::find_if(steps, has_teams, &Step::configuration);
      throw KernelFailure(suspect != steps.end() ? suspect->configuration : kTileMachineName,
                          fmt::format("timed out on {}", context_.info().name));
    }
    if ((fetched.status & kOverflow) != 0) throw HalfOverflow();
    if ((fetched.status & kBadIndex) != 0) throw BadIndex();
    return std::move(fetched.outputs);
  }

  bool repeat(std::span<const AnyTensor> inputs, int64_t rounds, const std::function<void(const Sequel&)>& follow,
              SymbolValues values) {
    uint32_t status = 0;
    with_inputs(inputs, values, [&](const std::shared_ptr<Loan>& loan, const cl::CommandQueue& queue) {
      RunContext& run = *loan->run;
      for (int64_t round = 0; round < rounds; ++round) {
        enqueue(run, queue);
        queue.flush();
        follow({queue, run.status(), run.transfer().inputs(), run.transfer().outputs(), round});
      }
      status = fetch(loan, queue, std::vector(run.transfer().outputs().size(), true)).status;
    });
    return status == 0;
  }

  void enqueue(SymbolValues values) { enqueue(*borrow(values)->run, context_.queue()); }
  void finish() const { context_.queue().finish(); }

  std::vector<LayerProfile> profile(int runs, SymbolValues values) {
    finish();
    const std::vector<Step>& steps = loaded_->plan().steps.each_inference;
    const std::shared_ptr<Loan> loan = borrow(values);
    const cl::CommandQueue queue = context_.profiling_queue();
    std::vector<std::vector<double>> times(steps.size());
    for (int run = 0; run < std::max(runs, 1); ++run) {
      const std::vector<cl::Event> events = loan->run->enqueue_with_events(queue);
      queue.finish();
      for (size_t which = 0; const cl::Event& event : events) {
        const cl_ulong nanoseconds =
            event.getProfilingInfo<CL_PROFILING_COMMAND_END>() - event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
        times[which++].push_back(static_cast<double>(nanoseconds) / 1e6);
      }
    }
    const Graph graph = graph_at(loaded_->plan().graph, values);
    std::vector<LayerProfile> layers;
    double clock = 0;
    for (size_t which = 0; const Step& step : steps) {
      LayerProfile& layer = layers.emplace_back(describe(loaded_->plan(), graph, step));
      layer.start_ms = clock;
      layer.ms = median(times[which++]);
      clock += layer.ms;
    }
    return layers;
  }

 private:
  /// A run context that is out of the pool.
  struct Loan {
    std::shared_ptr<Implementation> pool;
    std::unique_ptr<RunContext> run;

    explicit Loan(std::shared_ptr<Implementation> lender) : pool(std::move(lender)) {}
    ~Loan() {
      // As many again as can be in flight, for those whose outputs are the state of streams.
      constexpr size_t kMostIdle = 2 * QueuePool::kQueues;
      const std::scoped_lock lock(pool->mutex_);
      if (run && pool->idle_.size() < kMostIdle) pool->idle_.push_back(std::move(run));
    }
  };

  /// The run context that was used last, or else a new one. It replaces one that was made for other residents.
  std::shared_ptr<Loan> borrow(SymbolValues values,
                               const std::optional<RunContext::Residents>& residents = std::nullopt) {
    auto loan = std::make_shared<Loan>(shared_from_this());
    if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
      loan->run = std::move(idle_.back());
      idle_.pop_back();
    }
    if (loan->run && residents && loan->run->residents() != *residents) loan->run.reset();
    std::unique_ptr<RunContext> run = std::move(loan->run);
    if (run) {
      run->bind(values);
    } else {
      run = std::make_unique<RunContext>(loaded_, residents.value_or(RunContext::Residents()), values);
    }
    device_bytes_ = std::max(device_bytes_.load(), run->device_bytes());
    loan->run = std::move(run);
    return loan;
  }

  /// Gives the action a run context, and a queue on which the inputs are on their way to it.
  void with_inputs(std::span<const AnyTensor> inputs, SymbolValues values,
                   const std::function<void(const std::shared_ptr<Loan>&, const cl::CommandQueue&)>& action) {
    // The turn comes first, since it also bounds the run contexts.
    const QueuePool::Turn turn(context_.queues());
    const std::shared_ptr<Loan> loan = borrow(values, residents_among(inputs));
    try {
      loan->run->transfer().send(turn.queue(), inputs);
      action(loan, turn.queue());
    } catch (...) {
      // Nothing is known of a run context that was left halfway.
      loan->run->transfer().abandon(turn.queue());
      loan->run.reset();
      throw;
    }
  }

  /// Leaves the status clear.
  Transfer::Fetched fetch(const std::shared_ptr<Loan>& loan, const cl::CommandQueue& queue,
                          const std::vector<bool>& stays) const {
    Transfer::Fetched fetched = loan->run->transfer().fetch(queue, stays, loaded_->device(), loan);
    if (fetched.status != 0) {
      loan->run->clear_status(queue);
      queue.finish();
    }
    return fetched;
  }

  void enqueue(RunContext& run, const cl::CommandQueue& queue) const {
    if (poisons_) run.poison(queue);
    run.enqueue(queue, shares_launches_);
  }

  std::shared_ptr<const LoadedPlan> loaded_;
  Context& context_;
  bool poisons_;
  std::atomic<bool> shares_launches_;
  std::array<int64_t, 2> launches_{};  ///< Separate, and shared.
  std::atomic<int64_t> device_bytes_ = 0;
  int64_t constant_bytes_ = 0;
  std::mutex mutex_;
  std::vector<std::unique_ptr<RunContext>> idle_;
};

Executable::Executable(const Device& device, std::shared_ptr<const Plan> plan, const ExecutionOptions& options,
                       const SharedParts& shared, SymbolValues values)
    : implementation_(translating_errors([&] {
        // What cannot fit is refused before anything is built.
        lay_out_memory(*plan, plan->bytes.evaluated(values), device.info());
        const std::scoped_lock lock(shared.parts_->mutex);
        return std::make_shared<Implementation>(
            std::make_shared<const LoadedPlan>(device, std::move(plan), *shared.parts_), options, values);
      })),
      values_(values.begin(), values.end()) {}

Executable::Executable(const Device& device, const Selector& selector, Graph graph, const ExecutionOptions& options)
    : Executable(device, make_plan(std::move(graph), selector), options, {}, {}) {}

Executable Executable::at(SymbolValues values) const {
  Executable other = *this;
  other.values_.assign(values.begin(), values.end());
  return other;
}

const Device& Executable::device() const { return implementation_->loaded().device(); }
Graph Executable::graph() const { return graph_at(implementation_->loaded().plan().graph, values_); }

std::vector<AnyTensor> Executable::run(std::span<const AnyTensor> inputs, const std::vector<bool>& stays) const {
  return translating_errors([&] { return implementation_->run(inputs, stays, values_); });
}

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs) const {
  std::vector<Tensor> outputs;
  std::ranges::transform(run(std::vector<AnyTensor>(inputs.begin(), inputs.end()), {}), std::back_inserter(outputs),
                         to_host);
  return outputs;
}

bool Executable::repeat(std::span<const AnyTensor> inputs, int64_t rounds,
                        const std::function<void(const Sequel&)>& follow) const {
  return translating_errors([&] { return implementation_->repeat(inputs, rounds, follow, values_); });
}

void Executable::enqueue() const {
  translating_errors([&] { implementation_->enqueue(values_); });
}

void Executable::finish() const {
  translating_errors([&] { implementation_->finish(); });
}

std::vector<LayerProfile> Executable::profile(int runs) const {
  return translating_errors([&] { return implementation_->profile(runs, values_); });
}

int64_t Executable::launches() const { return implementation_->launches(); }
int64_t Executable::device_bytes() const { return implementation_->device_bytes(); }
int64_t Executable::constant_bytes() const { return implementation_->constant_bytes(); }

void MemoryTally::add(const Executable& executable) {
  working_bytes_ += executable.device_bytes() - executable.constant_bytes();
  for (const auto& [buffer, size] : executable.implementation_->loaded().constants().buffer_sizes()) {
    if (counted_.insert(buffer).second) constant_bytes_ += size;
  }
}

}  // namespace infer
