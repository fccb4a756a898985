#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "tools/images/image.hpp"

namespace infer {

/// By its extension.
bool is_image_file(const std::filesystem::path& path);

/// A JPEG, PNG, BMP, PPM or PGM file: upright, in 8 bits and without alpha. Throws a UsageError that names the file.
Image read_image(const std::filesystem::path& path);

/// The same for the contents of such a file.
Image decode_image(std::string_view bytes);

std::string encode_png(const Image& image);

}  // namespace infer
