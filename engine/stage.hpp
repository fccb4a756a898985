#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/rounds.hpp"
#include "engine/stage_plans.hpp"
#include "graph/data/strings.hpp"
#include "importer/staging.hpp"

namespace infer {

/// So many are not worth a kernel, or a place on the device.
constexpr int64_t kFewNumbers = 64;

/// The end of a stage, and what happens there.
struct Cut {
  enum class Kind {
    Decision,  ///< The rest depends on the elements of a value.
    Sizes,     ///< Those elements become symbols.
    OnHost,    ///< A host step runs.
    Rounds,
    Pause,  ///< Nothing happens: later stages only need what it wants to be known.
    Last,
  };

  Kind kind;
  /// The value that decides, a host step's operands, a round's results, or the model's.
  std::vector<Port> wanted;
  HostStep step;
  std::optional<Rounds> rounds;
};

struct Stage {
  // What leads here.
  std::string key;                         ///< The forms of the inputs, or what the stage before decided.
  std::shared_ptr<const Symbols> symbols;  ///< The import's.
  Extents reopened;                        ///< The values of the symbols that the import has added on its own.
  std::vector<Guard> guards;               ///< Those that it has left since the stage before.

  std::vector<size_t> slots;  ///< The places of its inputs among a run's tensors.
  std::vector<ValueId> outputs;
  Cut cut;  ///< What it wants are the first outputs.
  bool is_for_host;
  std::unique_ptr<StagePlans> plans;
  std::shared_ptr<const void> strings = StringScope::keep();
};

/// The stages of one run. Paths share the stages that they have in common.
using StagePath = std::vector<std::shared_ptr<Stage>>;
using StagePaths = std::list<StagePath>;

}  // namespace infer
