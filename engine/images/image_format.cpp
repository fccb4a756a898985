#include "engine/images/image_format.hpp"

#include <algorithm>
#include <array>

#include "engine/files/file.hpp"

namespace infer {

std::optional<ImageFormat> image_format_of(std::string_view bytes) {
  using std::operator""sv;
  const auto starts_with = [&](auto... signatures) { return (bytes.starts_with(signatures) || ...); };
  if (starts_with("\xFF\xD8\xFF")) return ImageFormat::Jpeg;
  if (starts_with("\x89PNG")) return ImageFormat::Png;
  if (starts_with("GIF87a", "GIF89a")) return ImageFormat::Gif;
  if (starts_with("II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv)) return ImageFormat::Tiff;
  if (starts_with("RIFF") && bytes.substr(0, 12).ends_with("WEBP")) return ImageFormat::Webp;
  if (starts_with("BM")) return ImageFormat::Bmp;
  if (starts_with("P2", "P3", "P5", "P6")) return ImageFormat::Netpbm;
  return std::nullopt;
}

bool has_image_extension(const std::filesystem::path& path) {
  // The last few are not read, but are better refused as images than taken for raw values.
  constexpr std::array kExtensions{".jpg", ".jpeg", ".jfif", ".jpe", ".png",  ".webp", ".tif",  ".tiff", ".gif",
                                   ".bmp", ".ppm",  ".pgm",  ".pnm", ".heic", ".heif", ".avif", ".jp2",  ".jxl"};
  return std::ranges::count(kExtensions, extension_of(path)) > 0;
}

bool has_image_signature(std::string_view bytes) {
  // Two letters say too little, without the header's next part: reserved zeros, or a line's end.
  const std::optional<ImageFormat> format = image_format_of(bytes);
  if (format == ImageFormat::Bmp) return bytes.size() > 26 && bytes.substr(6, 4) == std::string(4, '\0');
  if (format == ImageFormat::Netpbm) return bytes.find('\n') == 2 && bytes.find_first_of("#123456789", 2) == 3;
  return format.has_value();
}

}  // namespace infer
