#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// ITU-R 601, in the fixed point of libjpeg and Pillow.
Value luma(Value pixels) {
  const auto channel = [&](int64_t which) { return cast(slice(pixels, 2, which, 1), DataType::I32); };
  return cast((channel(0) * 19595 + channel(1) * 38470 + channel(2) * 7471 + 32768) / 65536, DataType::U8);
}

Value image_decoder(const OnnxNode& node) {
  const std::string_view format = node.choice("pixel_format");
  const Value pixels = node.decode_image(node.input(0, 1));
  if (format == "Grayscale") return luma(pixels);
  return format == "BGR" ? slice(pixels, 2, 2, 3, -1) : pixels;
}

}  // namespace

OperatorTable image_operators() { return {{"ImageDecoder", image_decoder, {1, "pixel_format=RGB|BGR|Grayscale"}}}; }

}  // namespace infer
