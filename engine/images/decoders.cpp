#include "engine/images/decoders.hpp"

#include <gif_lib.h>
#include <libexif/exif-data.h>
#include <stb_image.h>
#include <turbojpeg.h>
#include <webp/demux.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <sstream>

#include "engine/files/memory_file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr std::string_view kExifMark{"Exif\0\0", 6};

const unsigned char* data_of(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
int length_of(std::string_view bytes) { return static_cast<int>(std::min<size_t>(bytes.size(), INT_MAX)); }

/// Of an EXIF block, with or without the mark that it has in a JPEG file.
int orientation_in(std::string_view block) {
  const std::string bytes = std::string(block.starts_with(kExifMark) ? "" : kExifMark).append(block);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(data_of(bytes), bytes.size()), exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->components != 1) return 1;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  if (entry->format == EXIF_FORMAT_LONG) return static_cast<int>(exif_get_long(entry->data, order));
  return entry->format == EXIF_FORMAT_SHORT ? exif_get_short(entry->data, order) : 1;
}

/// Up to its pixels, a JPEG file is segments: 0xFF, which may be repeated, a kind, a length and the data. libexif's own
/// search gives up at most kinds.
int orientation_in_jpeg(std::string_view bytes) {
  constexpr char kExifKind = '\xE1';
  constexpr char kScanKind = '\xDA';
  for (size_t at = 2; (at = bytes.find_first_not_of('\xFF', bytes.find('\xFF', at))) < bytes.size() - 3;) {
    if (bytes[at] == kScanKind) break;
    const size_t length = exif_get_short(data_of(bytes) + at + 1, EXIF_BYTE_ORDER_MOTOROLA);
    const std::string_view data = bytes.substr(at + 3, length - 2);
    if (bytes[at] == kExifKind && data.starts_with(kExifMark)) return orientation_in(data);
    at += length + 1;
  }
  return 1;
}

/// A PNG file is a signature and then chunks: a length, a type, the data and a checksum.
int orientation_in_png(std::string_view bytes) {
  for (size_t at = 8; at + 8 <= bytes.size();) {
    const size_t length = exif_get_long(data_of(bytes) + at, EXIF_BYTE_ORDER_MOTOROLA);
    if (bytes.substr(at + 4, 4) == "eXIf") return orientation_in(bytes.substr(at + 8, length));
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

template <class Level>
Raster<Level> decode_with_stb(std::string_view bytes, Level* (*load)(const stbi_uc*, int, int*, int*, int*, int)) {
  int width = 0;
  int height = 0;
  int stored = 0;
  if (stbi_info_from_memory(data_of(bytes), length_of(bytes), &width, &height, &stored) == 0)
    throw UsageError("it is damaged");
  // A BMP file whose rows run downwards has a negative height.
  Raster<Level> image({std::abs(height), width}, stored < 3 ? 1 : 3);
  const std::unique_ptr<Level, decltype(&stbi_image_free)> pixels(
      load(data_of(bytes), length_of(bytes), &width, &height, &stored, static_cast<int>(image.channels())),
      stbi_image_free);
  if (!pixels) throw UsageError("it is damaged or cut short ({})", stbi_failure_reason());
  std::copy_n(pixels.get(), image.values().size(), image.pixel(0, 0));
  return image;
}

/// Reads the next number of a PGM or PPM file's text, or gives -1.
int next_number(std::istream& stream) {
  while ((stream >> std::ws).peek() == '#') stream.ignore(INT_MAX, '\n');
  int value = -1;
  stream >> value;
  return stream ? value : -1;
}

template <class Level>
Raster<Level> netpbm_levels(std::istream& stream, char kind, ImageSize size, int64_t limit) {
  Raster<Level> image(size, kind == '2' || kind == '5' ? 1 : 3);
  for (Level& level : image.values()) {
    int64_t value = kind < '5' ? next_number(stream) : stream.get();
    if (kind >= '5' && limit > 255) value = value * 256 + stream.get();
    if (!stream || value < 0 || value > limit) throw UsageError("it is damaged or cut short");
    level = (value * image.kWhite + limit / 2) / limit;
  }
  return image;
}

/// The rows of a GIF's frame, in the order in which the file has them.
std::vector<int64_t> gif_rows(const GifImageDesc& frame) {
  using Passes = std::vector<std::pair<int, int>>;
  std::vector<int64_t> rows;
  for (const auto& [first, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int64_t row = first; row < frame.Height; row += step) rows.push_back(row);
  }
  return rows;
}

}  // namespace

/// libjpeg-turbo gives the very pixels that Pillow and OpenCV do.
StoredPhoto decode_jpeg(std::string_view bytes) {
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
  return {std::move(image), orientation_in_jpeg(bytes)};
}

StoredPhoto decode_png(std::string_view bytes) {
  const bool is_deep = stbi_is_16_bit_from_memory(data_of(bytes), length_of(bytes)) != 0;
  return {
      is_deep ? Photo(decode_with_stb(bytes, stbi_load_16_from_memory)) : decode_with_stb(bytes, stbi_load_from_memory),
      orientation_in_png(bytes)};
}

StoredPhoto decode_bmp(std::string_view bytes) {
  // stb fills a missing part with black.
  if (bytes.size() < 6 || bytes.size() < exif_get_long(data_of(bytes) + 2, EXIF_BYTE_ORDER_INTEL)) {
    throw UsageError("it is cut short");
  }
  return {decode_with_stb(bytes, stbi_load_from_memory)};
}

/// stb reads neither the text forms of PGM and PPM, nor values that run to another limit than 255.
StoredPhoto decode_netpbm(std::string_view bytes) {
  std::istringstream stream{std::string(bytes.substr(2))};
  const int width = next_number(stream);
  const int height = next_number(stream);
  const int limit = next_number(stream);
  if (limit < 1 || limit > UINT16_MAX) throw UsageError("its header is damaged");
  stream.ignore();
  if (limit > UINT8_MAX) return {netpbm_levels<uint16_t>(stream, bytes[1], {height, width}, limit)};
  return {netpbm_levels<uint8_t>(stream, bytes[1], {height, width}, limit)};
}

/// The decoder of animations takes a still picture for one of a single frame.
StoredPhoto decode_webp(std::string_view bytes) {
  const WebPData data{data_of(bytes), bytes.size()};
  int width = 0;
  int height = 0;
  if (WebPGetInfo(data.bytes, data.size, &width, &height) == 0) throw UsageError("it is damaged");
  Image image({height, width}, 3);
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  uint8_t* rgba = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) == 0)
    throw UsageError("it is damaged or cut short");
  for (size_t at = 0; at < image.values().size(); ++at) image.values()[at] = rgba[at + at / 3];

  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(decoder.get()), "EXIF", 1, &exif) == 0) return {std::move(image)};
  const int orientation = orientation_in({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  WebPDemuxReleaseChunkIterator(&exif);
  return {std::move(image), orientation};
}

/// It reads no further than the first frame, which DGifSlurp would.
StoredPhoto decode_gif(std::string_view bytes) {
  MemoryFile file{bytes};
  const auto read = [](GifFileType* own, GifByteType* to, int count) {
    return static_cast<int>(MemoryFile::of(own->UserData).read(to, count));
  };
  const std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif(DGifOpen(&file, read, nullptr),
                                                                 [](GifFileType* own) { DGifCloseFile(own, nullptr); });
  const auto check = [](bool has_worked) {
    if (!has_worked) throw UsageError("it is damaged or cut short");
  };
  check(gif != nullptr);
  GifRecordType record = UNDEFINED_RECORD_TYPE;
  while (DGifGetRecordType(gif.get(), &record) == GIF_OK && record == EXTENSION_RECORD_TYPE) {
    int kind = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif.get(), &kind, &block) == GIF_OK);
    while (block != nullptr) check(DGifGetExtensionNext(gif.get(), &block) == GIF_OK);
  }
  check(record == IMAGE_DESC_RECORD_TYPE && DGifGetImageDesc(gif.get()) == GIF_OK);

  const GifImageDesc& frame = gif->Image;
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  check(palette != nullptr);
  Image image({std::max(gif->SHeight, frame.Top + frame.Height), std::max(gif->SWidth, frame.Left + frame.Width)}, 3);
  std::vector<GifPixelType> line(frame.Width);
  for (const int64_t row : gif_rows(frame)) {
    check(DGifGetLine(gif.get(), line.data(), frame.Width) == GIF_OK);
    for (int64_t x = frame.Left; const GifPixelType entry : line) {
      const GifColorType colour = entry < palette->ColorCount ? palette->Colors[entry] : GifColorType{};
      std::ranges::copy(std::array{colour.Red, colour.Green, colour.Blue}, image.pixel(frame.Top + row, x++));
    }
  }
  return {std::move(image)};
}

}  // namespace infer
