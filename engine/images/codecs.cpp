#include "engine/images/codecs.hpp"

#include <stb_image_write.h>

#include <algorithm>
#include <map>

#include "engine/files/file.hpp"
#include "engine/images/image_format.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

StoredPhoto decode_stored(std::string_view bytes, std::string_view source) {
  using enum ImageFormat;
  const std::map<ImageFormat, StoredPhoto (*)(std::string_view)> decoders{
      {Jpeg, decode_jpeg}, {Png, decode_png}, {Webp, decode_webp},    {Tiff, decode_tiff},
      {Gif, decode_gif},   {Bmp, decode_bmp}, {Netpbm, decode_netpbm}};
  try {
    if (const std::optional<ImageFormat> format = image_format_of(bytes)) return decoders.at(*format)(bytes);
    throw UsageError("it is not in JPEG, PNG, WebP, TIFF, GIF, BMP, PPM or PGM format");
  } catch (const UsageError& error) {
    throw UsageError("cannot read {} as an image: {}", source, error.what());
  }
}

}  // namespace

Photo decode_photo(std::string_view bytes, std::string_view source) {
  StoredPhoto stored = decode_stored(bytes, source);
  return std::visit([&](auto& image) -> Photo { return std::move(image).upright(stored.orientation); }, stored.pixels);
}

Image in_true_colour(Photo photo) {
  if (auto* image = std::get_if<Image>(&photo)) return std::move(*image).with_channels(3);
  const DeepImage& deep = std::get<DeepImage>(photo);
  Image image(deep.size(), deep.channels());
  std::ranges::transform(deep.values(), image.values().begin(), [](uint16_t level) { return level >> 8; });
  return std::move(image).with_channels(3);
}

std::vector<Tensor> decoded_pixels(const std::vector<Tensor>& operands) {
  const Image image = in_true_colour(decode_stored(text_of(operands.at(0).bytes()), "ImageDecoder's input").pixels);
  const std::span<const std::byte> pixels = std::as_bytes(std::span(image.values()));
  return {
      Tensor::from_bytes(DataType::U8, {image.size().height, image.size().width, 3}, {pixels.begin(), pixels.end()})};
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
