#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string>

#include "engine/files/memory_file.hpp"
#include "engine/images/decoders.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : file_{bytes} {
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(
        options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "r", &file_, [](void* file, void* to, tmsize_t count) { return MemoryFile::of(file).read(to, count); },
        [](void*, void*, tmsize_t) -> tmsize_t { return 0; },
        [](void* file, toff_t offset, int whence) -> toff_t {
          return MemoryFile::of(file).seek(static_cast<int64_t>(offset), whence);
        },
        [](void*) { return 0; }, [](void* file) -> toff_t { return MemoryFile::of(file).bytes.size(); }, nullptr,
        nullptr, options.get()));
    check(tiff_ != nullptr);
  }

  StoredPhoto decode() {
    const auto colours = field<uint16_t>(TIFFTAG_PHOTOMETRIC);
    const auto bits = field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const auto orientation = field<uint16_t>(TIFFTAG_ORIENTATION);
    if (field<uint16_t>(TIFFTAG_SAMPLEFORMAT) != SAMPLEFORMAT_UINT) {
      throw UsageError("its values are signed or floats, which have no usual range; save them as a .npy file");
    }
    const int64_t channels = colours == PHOTOMETRIC_RGB ? 3 : 1;
    const bool is_plain = colours <= PHOTOMETRIC_RGB && field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL) >= channels;
    if (is_plain && bits == 16) return {levels<uint16_t>(channels), orientation};
    if (is_plain && bits == 8) return {levels<uint8_t>(channels), orientation};
    return {converted(orientation), orientation};
  }

 private:
  static int keep_error(TIFF* /*tiff*/, void* error, const char* /*module*/, const char* format, va_list arguments) {
    std::array<char, 256> message{};
    std::vsnprintf(message.data(), message.size(), format, arguments);
    *static_cast<std::string*>(error) = message.data();
    return 1;
  }

  void check(bool has_worked) const {
    if (!has_worked) throw UsageError("it is damaged, cut short or of a rare kind ({})", error_);
  }

  template <class Number>
  Number field(uint32_t tag) const {
    Number number = 0;
    TIFFGetFieldDefaulted(tiff_.get(), tag, &number);
    return number;
  }

  ImageSize size() const { return {field<uint32_t>(TIFFTAG_IMAGELENGTH), field<uint32_t>(TIFFTAG_IMAGEWIDTH)}; }

  /// Grey or RGB as it is stored, in strips or tiles that hold all the channels or one each. libtiff's own conversion
  /// would cut it to 8 bits, and multiply it by its alpha.
  template <class Level>
  Raster<Level> levels(int64_t channels) const {
    Raster<Level> image(size(), channels);
    const auto [height, width] = image.size();
    TIFF* const tiff = tiff_.get();
    const bool is_tiled = TIFFIsTiled(tiff) != 0;
    const bool is_planar = field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    const Level inversion = field<uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MINISWHITE ? image.kWhite : 0;
    Raster<Level> block(is_tiled ? ImageSize{field<uint32_t>(TIFFTAG_TILELENGTH), field<uint32_t>(TIFFTAG_TILEWIDTH)}
                                 : ImageSize{std::min<int64_t>(field<uint32_t>(TIFFTAG_ROWSPERSTRIP), height), width},
                        is_planar ? 1 : field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL));
    const auto block_bytes = static_cast<tmsize_t>(block.values().size() * sizeof(Level));

    const auto read_block = [&](int64_t top, int64_t left, int64_t plane) {
      check(0 <
            (is_tiled
                 ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), block.pixel(0, 0), block_bytes)
                 : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), block.pixel(0, 0), block_bytes)));
      for (int64_t y = 0; y < std::min(block.size().height, height - top); ++y) {
        for (int64_t x = 0; x < std::min(block.size().width, width - left); ++x) {
          std::transform(block.pixel(y, x), block.pixel(y, x) + (is_planar ? 1 : channels),
                         image.pixel(top + y, left + x) + plane, [&](Level level) { return level ^ inversion; });
        }
      }
    };
    for (int64_t plane = 0; plane < (is_planar ? channels : 1); ++plane) {
      for (int64_t top = 0; top < height; top += block.size().height) {
        for (int64_t left = 0; left < width; left += block.size().width) read_block(top, left, plane);
      }
    }
    return image;
  }

  /// Palettes, inks, single bits and the rest. To ask for the file's own orientation leaves the pixels as they lie.
  Image converted(int orientation) const {
    Image image(size(), 3);
    std::vector<uint32_t> pixels(image.values().size() / 3);
    check(TIFFReadRGBAImageOriented(tiff_.get(), size().width, size().height, pixels.data(), orientation, 1) != 0);
    for (size_t at = 0; uint8_t& value : image.values()) {
      value = pixels[at / 3] >> (at % 3 * 8);
      ++at;
    }
    return image;
  }

  MemoryFile file_;
  std::string error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace

StoredPhoto decode_tiff(std::string_view bytes) { return TiffFile(bytes).decode(); }

}  // namespace infer
