#pragma once

#include <string>

#include "engine/normalization.hpp"
#include "tools/inputs/fitting.hpp"

namespace infer {

/// As the flags of these names give them. Empty ones follow the preset.
struct PreprocessingOptions {
  std::string preset;
  std::string resize;
  std::string crop;
  bool letterbox = false;
  double pad = 114;
  bool bgr = false;
  std::string scale;
  std::string mean;
  std::string deviation;
};

/// As the flags take them.
inline const char* imagenet_mean(bool bgr) { return bgr ? "0.406,0.456,0.485" : "0.485,0.456,0.406"; }
inline const char* imagenet_deviation(bool bgr) { return bgr ? "0.225,0.224,0.229" : "0.229,0.224,0.225"; }

/// The host's part. Failures here and below are UsageErrors.
ImageFit image_fit_of(const PreprocessingOptions& options);
/// The device's part.
Normalization normalization_of(const PreprocessingOptions& options);

}  // namespace infer
