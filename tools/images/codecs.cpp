#include "tools/images/codecs.hpp"

#include <libexif/exif-data.h>
#include <stb_image.h>
#include <stb_image_write.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <sstream>

#include "engine/files/file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

const unsigned char* data_of(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }

/// Of a JPEG file or an EXIF block.
int orientation_in(std::string_view bytes) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(data_of(bytes), bytes.size()), exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
}

/// A PNG file is a signature and then chunks: a length, a type, the data and a checksum.
int orientation_in_png(std::string_view bytes) {
  using std::operator""s;
  for (size_t at = 8; at + 8 <= bytes.size();) {
    const size_t length = exif_get_long(data_of(bytes) + at, EXIF_BYTE_ORDER_MOTOROLA);
    if (bytes.substr(at + 4, 4) == "eXIf") return orientation_in("Exif\0\0"s.append(bytes.substr(at + 8, length)));
    at += length + 12;
  }
  return 1;
}

/// JPEG files hold their inks inverted.
Image without_inks(const Image& inks) {
  Image image(inks.size(), 3);
  for (size_t at = 0; uint8_t& value : image.values()) {
    const uint8_t* pixel = &inks.values()[at / 3 * 4];
    value = (pixel[at++ % 3] * pixel[3] + 127) / 255;
  }
  return image;
}

/// libjpeg-turbo gives the very pixels that Pillow and OpenCV do.
Image decode_jpeg(std::string_view bytes) {
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), tjDestroy);
  const auto check = [&](int status) {
    if (status == 0) return;
    // Cameras' files often draw harmless warnings, but one that ends early would get grey for its missing part.
    const std::string_view message = tjGetErrorStr2(decoder.get());
    if (tjGetErrorCode(decoder.get()) == TJERR_FATAL || message.find("remature end") != std::string_view::npos) {
      throw UsageError("{}", message);
    }
  };
  int width = 0;
  int height = 0;
  int subsampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(decoder.get(), data_of(bytes), bytes.size(), &width, &height, &subsampling, &colours));
  const bool has_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  const int format = has_inks ? TJPF_CMYK : (colours == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB);
  Image image({height, width}, tjPixelSize[format]);
  check(tjDecompress2(decoder.get(), data_of(bytes), bytes.size(), image.pixel(0, 0), width, 0, height, format,
                      TJFLAG_ACCURATEDCT));
  if (has_inks) image = without_inks(image);
  return upright(std::move(image), orientation_in(bytes));
}

Image decode_with_stb(std::string_view bytes) {
  const int length = static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX));
  int width = 0;
  int height = 0;
  int stored = 0;
  if (stbi_info_from_memory(data_of(bytes), length, &width, &height, &stored) == 0) throw UsageError("it is damaged");
  // A BMP file whose rows run downwards has a negative height.
  Image image({std::abs(height), width}, stored < 3 ? 1 : 3);
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(data_of(bytes), length, &width, &height, &stored, static_cast<int>(image.channels())),
      stbi_image_free);
  if (!pixels) throw UsageError("it is damaged or cut short ({})", stbi_failure_reason());
  std::copy_n(pixels.get(), image.values().size(), image.pixel(0, 0));
  return image;
}

Image decode_bmp(std::string_view bytes) {
  // stb fills a missing part with black.
  if (bytes.size() < 6 || bytes.size() < exif_get_long(data_of(bytes) + 2, EXIF_BYTE_ORDER_INTEL)) {
    throw UsageError("it is cut short");
  }
  return decode_with_stb(bytes);
}

/// stb reads neither the text forms of PGM and PPM, nor values that run to another limit than 255.
Image decode_netpbm(std::string_view bytes) {
  const char kind = bytes[1];
  std::istringstream stream{std::string(bytes.substr(2))};
  const auto number = [&] {
    while ((stream >> std::ws).peek() == '#') stream.ignore(INT_MAX, '\n');
    int value = -1;
    stream >> value;
    return stream ? value : -1;
  };
  const int width = number();
  const int height = number();
  const int limit = number();
  if (limit < 1 || limit > UINT16_MAX) throw UsageError("its header is damaged");
  stream.ignore();

  Image image({height, width}, kind == '2' || kind == '5' ? 1 : 3);
  for (uint8_t& pixel : image.values()) {
    int value = kind < '5' ? number() : stream.get();
    if (kind >= '5' && limit > 255) value = value * 256 + stream.get();
    if (!stream || value < 0 || value > limit) throw UsageError("it is damaged or cut short");
    pixel = (value * 255 + limit / 2) / limit;
  }
  return image;
}

}  // namespace

// By the contents, since downloaded files often have the wrong extension.
Image decode_image(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8")) return decode_jpeg(bytes);
  if (bytes.starts_with("\x89PNG")) return upright(decode_with_stb(bytes), orientation_in_png(bytes));
  if (bytes.starts_with("BM")) return decode_bmp(bytes);
  for (const std::string_view magic : {"P2", "P3", "P5", "P6"}) {
    if (bytes.starts_with(magic)) return decode_netpbm(bytes);
  }
  throw UsageError("it is not in JPEG, PNG, BMP, PPM or PGM format");
}

bool is_image_file(const std::filesystem::path& path) {
  // The last few are not read, but are better refused as images than taken for raw values.
  constexpr std::array kExtensions{".jpg", ".jpeg", ".png",  ".bmp",  ".ppm", ".pgm",
                                   ".gif", ".heic", ".webp", ".tiff", ".tif"};
  return std::ranges::count(kExtensions, extension_of(path)) > 0;
}

Image read_image(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  try {
    return decode_image(bytes);
  } catch (const UsageError& error) {
    throw UsageError("cannot read {} as an image: {}", path.string(), error.what());
  }
}

std::string encode_png(const Image& image) {
  std::string bytes;
  const auto append = [](void* target, void* data, int size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(data), size);
  };
  if (stbi_write_png_to_func(append, &bytes, static_cast<int>(image.size().width),
                             static_cast<int>(image.size().height), static_cast<int>(image.channels()),
                             image.pixel(0, 0), 0) == 0) {
    throw std::bad_alloc();
  }
  return bytes;
}

}  // namespace infer
