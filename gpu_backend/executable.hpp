#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gpu_backend/device.hpp"
#include "gpu_backend/selector.hpp"
#include "graph/analysis/region.hpp"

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
  Work work;
  double start_ms = 0;  ///< From the start of the first layer.
  double ms = 0;
};

/// What the executables of one model on one device have in common: built kernels, and constants.
class SharedParts {
 public:
  SharedParts();

 private:
  friend class Executable;
  struct Contents;
  std::shared_ptr<Contents> contents_;
};

/// A graph made ready on a device: kernels built, constants computed, memory planned. An inference replays a flat
/// list of launches and allocates nothing. Failures are DeviceErrors.
class Executable {
 public:
  /// `graph` has been through the passes, with `selector` as their target.
  Executable(const Device& device, const Selector& selector, const Graph& graph, const ExecutionOptions& options = {},
             const SharedParts& shared = {});
  Executable(Executable&& other) noexcept;
  Executable& operator=(Executable&& other) noexcept;
  ~Executable();

  /// Queues one inference with its copies. The inputs have the graph's order, types and shapes. They travel to the
  /// device while the inferences submitted before them run. The first `unchanged` are those of the inference before,
  /// and need not travel again.
  void submit(std::span<const Tensor> inputs, size_t unchanged = 0);
  /// Waits for the oldest submitted inference, checks that no kernel reported a fault, and returns its outputs.
  std::vector<Tensor> collect();
  /// Both in one.
  std::vector<Tensor> run(std::span<const Tensor> inputs, size_t unchanged = 0);

  /// Queues one more inference on the last inputs, without copies.
  void enqueue();
  /// Waits for all that is queued.
  void finish();

  /// Each layer's median time over `runs` inferences on the last inputs.
  std::vector<LayerProfile> profile(int runs);

  int64_t launches() const;
  /// All the device memory that it holds: constants, working memory, inputs and outputs.
  int64_t device_bytes() const;
  /// The part of that which an earlier executable had put there.
  int64_t borrowed_bytes() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace infer
