#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.hpp"

namespace infer {

/// Searches for the fastest kernels of one model, in rounds.
///
/// A round runs the whole model with the next candidate for every problem at once. That takes one build, and times
/// each kernel with the caches as an inference leaves them. A candidate counts only if the outputs stay right. A
/// round's winners are kept only if they also win a race of whole inferences against the best so far, since kernels
/// that share a launch do not run as they do alone.
class Tuner {
 public:
  /// Starts from the tuning in `options.kernels`.
  Tuner(Model model, Device device, EngineOptions options, NamedTensors inputs);

  /// The candidates that no round has tried yet.
  int64_t untried() const;
  /// Returns the choices that the round changed.
  Tuning run_round();

  int64_t problems() const { return std::ssize(best_ms_); }
  /// How many times as fast an inference is as at the start.
  double speedup() const { return speedup_; }

 private:
  using Times = std::map<std::string, double>;

  Engine engine_with(const Tuning& changes) const;
  /// Nothing if the model fails, or gives other outputs.
  std::optional<Engine> checked_engine(const Tuning& changes) const;
  /// Leaves out the candidates that fail, which it finds by halving.
  Times time_candidates(const Tuning& candidates) const;
  /// How many times as fast the challenger is as the best so far.
  double race(const Engine& challenger) const;

  Model model_;
  Device device_;
  EngineOptions options_;
  NamedTensors inputs_;
  Engine best_;
  NamedTensors expected_;
  int runs_ = 1;  ///< The inferences in one measurement.
  Times best_ms_;
  std::map<std::string, std::vector<std::string>> untried_;
  double speedup_ = 1;
};

}  // namespace infer
