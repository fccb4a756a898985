#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace infer {

enum class ImageFormat { Jpeg, Png, Webp, Tiff, Gif, Bmp, Netpbm };

/// By the contents, since downloaded files often have the wrong extension.
std::optional<ImageFormat> image_format_of(std::string_view bytes);

bool has_image_extension(const std::filesystem::path& path);
/// Whether a file starts as images do, and as raw numbers hardly would.
bool has_image_signature(std::string_view bytes);

}  // namespace infer
