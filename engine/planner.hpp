#pragma once

#include <mutex>

#include "engine/log.hpp"
#include "engine/saved_plans.hpp"
#include "gpu_backend/executable.hpp"

namespace infer {

struct GuardedExecutable {
  Guards guards;
  Executable executable;
};

/// Takes an engine's imported graphs to executables, which share their kernels and constants.
class Planner {
 public:
  Planner(Device device, PassOptions passes, ExecutionOptions execution, Logger log);

  /// Loads the plan that serves these values: a saved one, or else one that it makes and saves.
  GuardedExecutable load(const Graph& imported, SymbolValues values, const Selector& selector, bool avoids_halves);

 private:
  Device device_;
  PassOptions passes_;
  ExecutionOptions execution_;
  Logger log_;
  SharedParts shared_;
  std::mutex hashes_mutex_;
  TensorHashes hashes_;
};

}  // namespace infer
