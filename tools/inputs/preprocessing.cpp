#include "tools/inputs/preprocessing.hpp"

#include <algorithm>
#include <cmath>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "engine/images/codecs.hpp"
#include "graph/error.hpp"
#include "tools/inputs/arrays.hpp"

namespace infer {
namespace {

Shape parse_size(const std::string& text, std::string_view flag) {
  constexpr int64_t kLongestSide = 1 << 16;
  if (text.empty()) return {};
  Shape size = parse_extents(text).value_or(Shape{0});
  if (size.size() > 2 || std::ranges::min(size) < 1 || std::ranges::max(size) > kLongestSide) {
    throw UsageError("{} {} is not a size of the form 224 or 224x320", flag, text);
  }
  return size;
}

/// "0.5" or "1/255".
std::optional<double> parse_fraction(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, "/");
  const std::optional<Scalar> numerator = parse_number(parts.front());
  const std::optional<Scalar> denominator = parts.size() == 2 ? parse_number(parts.back()) : 1.0;
  if (!numerator || !denominator || parts.size() > 2) return std::nullopt;
  return to_double(*numerator) / to_double(*denominator);
}

Tensor parse_list(std::string_view text, std::string_view flag) {
  std::vector<double> numbers;
  for (const std::string_view part : split(unbracketed(text), ",")) {
    const std::optional<double> number = parse_fraction(part);
    if (!number) throw UsageError("{} {} is neither a file nor numbers such as 1/255 or 0.5,0.5,0.5", flag, text);
    numbers.push_back(*number);
  }
  return Tensor::generate(DataType::F64, {std::ssize(numbers)}, [&](int64_t offset) { return numbers[offset]; });
}

Tensor read_part(const std::filesystem::path& path, std::string_view flag, bool bgr) {
  const PortDeclaration port{.name = std::string(flag), .type = DataType::F32};
  const InputFile file(path, port);
  if (file.format != FileFormat::Picture) {
    const Tensor array = decode_arrays(file, port, "the flag").front();
    // The lines of a text say nothing about an image's shape.
    return file.format == FileFormat::Text ? array.reshaped({array.size()}) : array;
  }
  const auto levels = [&](auto image) {
    if (bgr) image = std::move(image).with_reversed_channels();
    return Tensor::generate(DataType::F64, {image.size().height, image.size().width, image.channels()},
                            [&](int64_t offset) { return image.values()[offset] * 255.0 / image.kWhite; });
  };
  return std::visit(levels, decode_photo(file.bytes, file.name));
}

std::optional<Tensor> part_of(const std::string& text, std::string_view flag, bool bgr) {
  if (text.empty()) return std::nullopt;
  Tensor part = is_present(text) && !is_folder(text) ? read_part(text, flag, bgr) : parse_list(text, flag);
  for (const double number : part.doubles()) {
    if (!std::isfinite(number) || (number == 0 && flag != "--mean")) throw UsageError("{} cannot be {}", flag, number);
  }
  return part;
}

}  // namespace

ImageFit image_fit_of(const PreprocessingOptions& options) {
  return {.resize = parse_size(options.resize, "--resize"),
          .crop = parse_size(options.crop, "--crop"),
          .letterbox = options.letterbox,
          .pad = static_cast<uint8_t>(options.pad),
          .imagenet_crop = options.preset == "imagenet",
          .bgr = options.bgr};
}

Normalization normalization_of(const PreprocessingOptions& options) {
  const auto part = [&](const std::string& text, std::string_view flag, const char* imagenet) {
    return part_of(text.empty() && options.preset == "imagenet" ? imagenet : text, flag, options.bgr);
  };
  return {part(options.scale, "--scale", "1/255"), part(options.mean, "--mean", imagenet_mean(options.bgr)),
          part(options.deviation, "--std", imagenet_deviation(options.bgr))};
}

}  // namespace infer
