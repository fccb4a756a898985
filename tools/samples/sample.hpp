#pragma once

#include <optional>
#include <vector>

#include "engine/named_tensor.hpp"
#include "tools/inputs/arguments.hpp"
#include "tools/inputs/declarations.hpp"
#include "tools/inputs/fitting.hpp"
#include "tools/inputs/input_file.hpp"

namespace infer {

/// What becomes of a required input that no argument fills.
enum class Unfilled { Refuse, Seed };

/// What is needed to turn arguments into tensors.
struct SampleFormat {
  Declarations inputs;
  ImageFit fit;
  std::optional<int64_t> rate;  ///< That a recording must have.
  Unfilled unfilled = Unfilled::Refuse;
  /// Whether an array may hold one row where the first dimension is fixed at more, as an image always does.
  bool allows_single_rows = false;
  bool keeps_photo = false;
};

/// The inputs for one run, in the model's order. An image is u8 or u16, whatever the input's type.
struct Sample {
  NamedTensors inputs;
  std::optional<Transform> transform;  ///< Of the first image.
  std::optional<InputFile> photo;      ///< That image, if the format keeps it.
};

/// Reads the arguments' files and fits them to the inputs. Failures are UsageErrors.
Sample load_sample(const std::vector<Argument>& arguments, const SampleFormat& format);

}  // namespace infer
