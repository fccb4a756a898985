#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace infer {

struct ImageSize {
  int64_t height;
  int64_t width;

  bool operator==(const ImageSize&) const = default;
};

/// Rows of grey or RGB pixels, of 8 or 16 bits a channel.
template <class Level>
class Raster {
 public:
  static constexpr Level kWhite = std::numeric_limits<Level>::max();

  /// Throws a UsageError if it would be empty, or larger than any camera makes them.
  Raster(ImageSize size, int64_t channels, Level fill = 0);

  ImageSize size() const { return size_; }
  int64_t channels() const { return channels_; }

  Level* pixel(int64_t y, int64_t x) { return &values_[(y * size_.width + x) * channels_]; }
  const Level* pixel(int64_t y, int64_t x) const { return &values_[(y * size_.width + x) * channels_]; }
  std::vector<Level>& values() { return values_; }
  const std::vector<Level>& values() const { return values_; }

  /// With antialiased bilinear filtering, rounded as Pillow rounds, since that is what most models were trained on.
  Raster resized(ImageSize size) const;
  /// The part of this size whose corner is at (top, left). It is `fill` wherever it hangs over the image.
  Raster window(ImageSize size, int64_t top, int64_t left, Level fill) const;
  /// As grey (ITU-R 601 luma) or as RGB.
  Raster with_channels(int64_t channels) &&;
  /// RGB as BGR, and back.
  Raster with_reversed_channels() &&;
  /// Undoes one of EXIF's eight orientations.
  Raster upright(int orientation) &&;

 private:
  ImageSize size_;
  int64_t channels_;
  std::vector<Level> values_;
};

using Image = Raster<uint8_t>;
using DeepImage = Raster<uint16_t>;

}  // namespace infer
