#pragma once

#include <optional>
#include <vector>

#include "engine/named_tensor.hpp"
#include "tools/inputs/arguments.hpp"
#include "tools/inputs/declarations.hpp"
#include "tools/inputs/fitting.hpp"

namespace infer {

/// What becomes of a required input that no argument fills.
enum class Unfilled { Refuse, Seed };

/// What is needed to turn arguments into tensors.
struct SampleFormat {
  Declarations inputs;
  ImageFit fit;
  Unfilled unfilled = Unfilled::Refuse;
  /// Whether an array may hold one row where the first dimension is fixed at more, as an image always does.
  bool allows_single_rows = false;
};

/// The inputs for one run, in the model's order. An image is u8 whatever the input's type.
struct Sample {
  NamedTensors inputs;
  std::optional<Transform> transform;  ///< Of the first image.
};

/// Reads the arguments' files and fits them to the inputs. Failures are UsageErrors.
Sample load_sample(const std::vector<Argument>& arguments, const SampleFormat& format);

}  // namespace infer
