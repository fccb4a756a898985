#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "gpu_backend/device_tensor.hpp"
#include "gpu_backend/planning.hpp"
#include "graph/analysis/region.hpp"
#include "graph/sizes/symbols.hpp"

namespace infer {

struct ExecutionOptions {
  /// Lets neighbouring regions share one launch where their kernels can.
  bool share_launches = true;
  /// Fills the working memory with NaNs before each inference, so that a stale or stray read shows. For tests.
  bool poison_memory = false;
};

/// One region's kernel, timed in a launch of its own.
struct LayerProfile {
  std::string problem;          ///< See `problem_name`.
  std::vector<Origin> origins;  ///< Empty for a reorder that the passes added.
  std::string kernel;
  std::string precision;  ///< Of its arithmetic: "f32", "tf32" or "f16".
  std::string layout;     ///< Of its result.
  std::string missed;     ///< See `missed_fast_path`.
  Work work;
  double start_ms = 0;  ///< From the start of the first layer.
  double ms = 0;
};

struct LoadedParts;
struct Sequel;

/// What the executables of one model on one device have in common: built kernels, and constants.
class SharedParts {
 public:
  SharedParts();

 private:
  friend class Executable;
  std::shared_ptr<LoadedParts> parts_;
};

/// A graph made ready on a device: its loaded plan, and a pool of run contexts. Copies share both, and any number of
/// threads may run it at once. Failures are DeviceErrors.
class Executable {
 public:
  Executable(const Device& device, std::shared_ptr<const Plan> plan, const ExecutionOptions& options,
             const SharedParts& shared, SymbolValues values);
  /// `graph` has fixed extents, and has been through the passes, with `selector` as their target.
  Executable(const Device& device, const Selector& selector, Graph graph, const ExecutionOptions& options = {});

  /// The same for other values of the symbols, which must pass their guards. It costs no more than a copy.
  Executable at(SymbolValues values) const;

  const Device& device() const;
  /// With the sizes that it runs.
  Graph graph() const;

  /// One inference with its copies. The inputs have the graph's order, types and shapes. An output for which `stays` is
  /// set remains on the device, unless it is empty, and keeps its run context from other inferences while it lasts.
  std::vector<AnyTensor> run(std::span<const AnyTensor> inputs, const std::vector<bool>& stays) const;
  std::vector<Tensor> run(std::span<const Tensor> inputs) const;

  /// That many inferences with one wait, each followed by what `follow` queues. It may write to the inputs that came
  /// from the host. False if any kernel reported a fault, which is for `run` to mend or to name.
  bool repeat(std::span<const AnyTensor> inputs, int64_t rounds,
              const std::function<void(const Sequel&)>& follow) const;

  /// Queues one more inference on the last inputs, without copies. Like `profile`, this is for timing, while no other
  /// thread runs it.
  void enqueue() const;
  /// Waits for all of those, which must come before the next run.
  void finish() const;

  /// Each layer's median time over `runs` inferences on the last inputs.
  std::vector<LayerProfile> profile(int runs) const;

  int64_t launches() const;
  /// The device memory that the largest inference so far has needed: constants, working memory, inputs and outputs.
  int64_t device_bytes() const;
  int64_t constant_bytes() const;

 private:
  friend class MemoryTally;
  class Implementation;
  std::shared_ptr<Implementation> implementation_;
  std::vector<int64_t> values_;
};

/// The device memory that some executables hold together. A buffer of constants counts once, and whole.
class MemoryTally {
 public:
  void add(const Executable& executable);
  int64_t constant_bytes() const { return constant_bytes_; }
  int64_t bytes() const { return constant_bytes_ + working_bytes_; }

 private:
  std::set<const void*> counted_;
  int64_t constant_bytes_ = 0;
  int64_t working_bytes_ = 0;
};

}  // namespace infer
