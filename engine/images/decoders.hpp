#pragma once

#include <string_view>
#include <variant>

#include "engine/images/image.hpp"

// A function for each format, from a file's contents to its first picture, without alpha. Failures are UsageErrors.

namespace infer {

using Photo = std::variant<Image, DeepImage>;

/// Pixels as a file stores them.
struct StoredPhoto {
  Photo pixels;
  int orientation = 1;  ///< EXIF's.
};

StoredPhoto decode_jpeg(std::string_view bytes);
StoredPhoto decode_png(std::string_view bytes);
StoredPhoto decode_bmp(std::string_view bytes);
StoredPhoto decode_netpbm(std::string_view bytes);
StoredPhoto decode_webp(std::string_view bytes);
StoredPhoto decode_gif(std::string_view bytes);
StoredPhoto decode_tiff(std::string_view bytes);

}  // namespace infer
