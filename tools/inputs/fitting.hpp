#pragma once

#include <array>
#include <optional>

#include "engine/images/decoders.hpp"
#include "importer/model.hpp"

// Between images and tensors. Failures are UsageErrors.

namespace infer {

/// How an image gets to an input's size. With none of these, it is stretched.
struct ImageFit {
  Shape resize;            ///< The short side, or the height and the width. What then overhangs the input is cropped.
  Shape crop;              ///< The side of the centred part to keep, or its height and width.
  bool letterbox = false;  ///< Scale the whole image into the input, and fill the rest with `pad`.
  uint8_t pad = 0;
  bool imagenet_crop = false;  ///< Keep the centre 224/256 of the short side. Open dimensions become 224.
  bool bgr = false;
};

/// A point of the input lies at `point * scale + offset` in the photo. Each pair is x, then y.
struct Transform {
  std::array<double, 2> scale{1, 1};
  std::array<double, 2> offset{0, 0};
  ImageSize photo{};
};

struct FittedImage {
  Tensor pixels;  ///< u8 or u16, in the input's shape with a batch of one.
  Transform transform;
};

FittedImage fit_image(Photo photo, const PortDeclaration& input, const ImageFit& fit);

/// An output that holds one image, with its values rounded and clamped to bytes.
Image to_image(const Tensor& output, const std::string& name);

}  // namespace infer
