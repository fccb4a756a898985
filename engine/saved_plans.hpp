#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gpu_backend/planning.hpp"
#include "passes/pipeline.hpp"

// Plans on disk, beside the built programs.
//
// A plan is filed under a hash of all that it was made from: the imported graph with the bits of its weights, the
// options, the tuning, the device, the driver and this build's sources. So nothing needs to watch for changes, and a
// stale plan is one that is never asked for again. It names the weights by their places in that graph, and holds none.

namespace infer {

/// Which sizes a plan serves.
struct Guards {
  std::vector<std::shared_ptr<const Symbols>> symbols;  ///< Of their extents.
  std::vector<Guard> all;
};

struct GuardedPlan {
  Guards guards;
  std::shared_ptr<const Plan> plan;
};

/// Hashes tensors, and remembers the hashes of large ones for as long as they last. For one thread at a time.
class TensorHashes {
 public:
  std::string of(const Tensor& tensor);

 private:
  struct Entry {
    std::weak_ptr<const void> owner;
    std::string hash;
  };
  std::map<std::pair<const std::byte*, size_t>, Entry> known_;
};

/// The saved plans of one graph for one target. Whatever goes wrong with them only costs time.
class SavedPlans {
 public:
  SavedPlans(const Device& device, const Graph& imported, const Selector& selector, const PassOptions& passes,
             TensorHashes& hashes);

  std::optional<GuardedPlan> find(SymbolValues values) const;
  void add(const GuardedPlan& made) const;

 private:
  /// Each plan's guards as an archive, the newest first. With the key, those are also its name.
  std::vector<std::string> list() const;

  const ProgramCache& cache_;
  std::vector<Tensor> constants_;
  std::string key_;
};

}  // namespace infer
