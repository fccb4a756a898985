#pragma once

#include <vector>

#include "tools/engine/named_tensor.hpp"
#include "tools/inputs/arguments.hpp"
#include "tools/inputs/declarations.hpp"

namespace infer {

/// What becomes of an input that has no default and that no argument fills.
enum class Unfilled { Refuse, Seed };

/// The inputs for one run, in the model's order.
struct Sample {
  NamedTensors inputs;
};

/// Reads the arguments' files and fits them to the inputs. Failures are UsageErrors.
Sample load_sample(const std::vector<Argument>& arguments, Declarations inputs, Unfilled unfilled);

}  // namespace infer
