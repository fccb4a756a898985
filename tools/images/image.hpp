#pragma once

#include <cstdint>
#include <vector>

namespace infer {

struct ImageSize {
  int64_t height;
  int64_t width;

  bool operator==(const ImageSize&) const = default;
};

/// Rows of grey or RGB pixels.
class Image {
 public:
  /// Throws a UsageError if it would be empty, or larger than any camera makes them.
  Image(ImageSize size, int64_t channels, uint8_t fill = 0);

  ImageSize size() const { return size_; }
  int64_t channels() const { return channels_; }

  uint8_t* pixel(int64_t y, int64_t x) { return &values_[(y * size_.width + x) * channels_]; }
  const uint8_t* pixel(int64_t y, int64_t x) const { return &values_[(y * size_.width + x) * channels_]; }
  std::vector<uint8_t>& values() { return values_; }
  const std::vector<uint8_t>& values() const { return values_; }

 private:
  ImageSize size_;
  int64_t channels_;
  std::vector<uint8_t> values_;
};

/// With antialiased bilinear filtering, rounded as Pillow rounds, since that is what most models were trained on.
Image resized(const Image& image, ImageSize size);

/// The part of this size whose corner is at (top, left). It is `fill` wherever it hangs over the image.
Image window_of(const Image& image, ImageSize size, int64_t top, int64_t left, uint8_t fill);

/// As grey (ITU-R 601 luma) or as RGB.
Image with_channels(Image image, int64_t channels);
/// RGB as BGR, and back.
Image with_reversed_channels(Image image);

/// Undoes one of EXIF's eight orientations.
Image upright(Image image, int orientation);

}  // namespace infer
