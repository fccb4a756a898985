#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/stream.hpp"

// Runs that follow one another: the pieces of a recording, or samples that hand on a state. Failures are UsageErrors.

namespace infer {

/// What `--chunk` and `--carry` ask of a model.
class ChunkedRun {
 public:
  /// `carries` are INPUT=OUTPUT. `shown` are the outputs that were asked for by name, if any.
  ChunkedRun(const Model& model, std::optional<int64_t> chunk, const std::vector<std::string>& carries,
             const std::vector<std::string>& shown);

  bool is_wanted() const { return chunk_ || !carries_.empty(); }

  /// Without the state, unless that was asked for or is all there is.
  const Declarations& results() const { return results_; }
  /// The results and the state.
  std::vector<std::string> engine_outputs() const;

  /// The inputs as files fill them: the state is optional, and a recording has any length. `constants` stay as they
  /// are.
  Declarations loosened(Declarations inputs, const std::set<std::string>& constants);

  /// One sample. If it is cut into pieces, it starts afresh and their results are stacked; else it follows the last
  /// one.
  NamedTensors run(const Engine& engine, NamedTensors inputs);

 private:
  bool is_carried(const std::string& input) const;
  NamedTensors step(NamedTensors inputs);
  NamedTensors run_in_pieces(const NamedTensors& inputs);

  std::optional<int64_t> chunk_;
  std::vector<Carry> carries_;
  Declarations results_;
  std::set<std::string> cuttable_;
  std::optional<Stream> stream_;
  bool has_state_ = false;
};

}  // namespace infer
