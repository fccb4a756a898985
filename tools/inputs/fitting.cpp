#include "tools/inputs/fitting.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "graph/error.hpp"
#include "tools/inputs/declarations.hpp"

namespace infer {
namespace {

constexpr int64_t kImagenetSide = 224;
constexpr double kImagenetMargin = 256.0 / 224;

/// How an image lies in a tensor. Any axis before it is the batch.
struct ImageAxes {
  size_t rank;
  size_t height;  ///< The width follows it.
  std::optional<size_t> channel;
  int64_t channels = 1;
};

std::optional<ImageAxes> image_axes(const std::vector<Dimension>& shape) {
  const size_t rank = shape.size();
  const auto extent = [&](size_t axis) { return shape[axis].extent.value_or(0); };
  const auto is_channels = [&](size_t axis) { return extent(axis) == 1 || extent(axis) == 3; };
  if (rank == 2 && extent(0) != 1 && (extent(0) == 0) == (extent(1) == 0)) return ImageAxes{rank, 0};
  if (rank < 3) return std::nullopt;
  const size_t first = rank - 3;
  const size_t last = rank - 1;
  if (is_channels(first) && (rank > 3 || extent(first) == 3 || extent(last) != 3)) {
    return ImageAxes{rank, first + 1, first, extent(first)};
  }
  if (is_channels(last)) return ImageAxes{rank, first, last, extent(last)};
  if (rank == 3) return ImageAxes{rank, 1};
  if (extent(first) == 0) return ImageAxes{rank, first + 1, first, 3};
  return std::nullopt;
}

/// Where value `at` of an image lies in a tensor.
int64_t tensor_offset(int64_t at, const ImageAxes& axes, int64_t pixels) {
  return axes.channel < axes.height ? at % axes.channels * pixels + at / axes.channels : at;
}

template <class Level>
Tensor to_tensor(const Raster<Level>& image, const ImageAxes& axes) {
  const auto [height, width] = image.size();
  Shape shape(axes.rank, 1);
  shape[axes.height] = height;
  shape[axes.height + 1] = width;
  if (axes.channel) shape[*axes.channel] = axes.channels;
  const auto levels = std::make_shared<std::vector<Level>>(image.values().size());
  for (int64_t at = 0; const Level value : image.values()) (*levels)[tensor_offset(at++, axes, height * width)] = value;
  return {sizeof(Level) == 1 ? DataType::U8 : DataType::U16, shape, std::as_bytes(std::span(*levels)), levels};
}

double ratio(int64_t first, int64_t second) { return static_cast<double>(first) / static_cast<double>(second); }

/// An image on its way to an input, and the way back to the photo.
template <class Level>
class Frame {
 public:
  explicit Frame(Raster<Level> image) : image_(std::move(image)) {}

  Raster<Level> image() && { return std::move(image_); }
  ImageSize size() const { return image_.size(); }
  const Transform& transform() const { return transform_; }

  void stretch(ImageSize to) {
    transform_.scale[0] *= ratio(size().width, to.width);
    transform_.scale[1] *= ratio(size().height, to.height);
    image_ = image_.resized(to);
  }

  /// The long side rounds down, as in torchvision.
  void resize_short_side(int64_t side) {
    const int64_t shorter = std::min(size().height, size().width);
    stretch({size().height * side / shorter, size().width * side / shorter});
  }

  void cover(ImageSize to, double margin) {
    const double scale = std::max(ratio(to.height, size().height), ratio(to.width, size().width)) * margin;
    resize_short_side(std::lround(scale * static_cast<double>(std::min(size().height, size().width))));
  }

  /// An odd margin splits as in torchvision, which rounds ties to even.
  void crop(ImageSize to) {
    move_window(to, std::lrint(ratio(size().height - to.height, 2)), std::lrint(ratio(size().width - to.width, 2)), 0);
  }

  void letterbox(ImageSize to, uint8_t pad) {
    const double scale = std::min(ratio(to.height, size().height), ratio(to.width, size().width));
    const auto scaled = [&](int64_t extent) { return std::max(1L, std::lrint(scale * static_cast<double>(extent))); };
    stretch({scaled(size().height), scaled(size().width)});
    move_window(to, (size().height - to.height) / 2, (size().width - to.width) / 2, pad);
  }

 private:
  void move_window(ImageSize to, int64_t top, int64_t left, uint8_t fill) {
    transform_.offset[0] += static_cast<double>(left) * transform_.scale[0];
    transform_.offset[1] += static_cast<double>(top) * transform_.scale[1];
    image_ = image_.window(to, top, left, fill * (image_.kWhite / 255));
  }

  Raster<Level> image_;
  Transform transform_;
};

ImageSize size_from(const Shape& extents) { return {extents.front(), extents.back()}; }

template <class Level>
FittedImage fit_raster(Raster<Level> photo, const PortDeclaration& input, const ImageFit& fit) {
  const std::vector<Dimension> shape = input.shape.value_or(std::vector<Dimension>(4));
  const std::optional<ImageAxes> axes = image_axes(shape);
  if (!axes) {
    throw UsageError("an image cannot fill input {}: that takes a height, a width, and 1 or 3 channels first or last",
                     describe(input));
  }
  const auto input_size = [&](ImageSize open) -> ImageSize {
    return {shape[axes->height].extent.value_or(open.height), shape[axes->height + 1].extent.value_or(open.width)};
  };

  // Grey is made before resizing, which is cheaper so, and colour after.
  const ImageSize photo_size = photo.size();
  const int64_t fewest = std::min(photo.channels(), axes->channels);
  Frame<Level> frame(std::move(photo).with_channels(fewest));
  Shape crop = fit.crop;
  if (fit.letterbox) {
    frame.letterbox(fit.resize.empty() ? input_size(frame.size()) : size_from(fit.resize), fit.pad);
  } else if (!fit.resize.empty() || fit.imagenet_crop) {
    const ImageSize usual = input_size({kImagenetSide, kImagenetSide});
    if (fit.resize.empty()) frame.cover(crop.empty() ? usual : size_from(crop), kImagenetMargin);
    if (fit.resize.size() == 1) frame.resize_short_side(fit.resize.front());
    if (fit.resize.size() == 2) frame.stretch(size_from(fit.resize));
    const auto [height, width] = fit.imagenet_crop ? usual : input_size(frame.size());
    if (crop.empty()) crop = {std::min(height, frame.size().height), std::min(width, frame.size().width)};
  }
  if (!crop.empty()) frame.crop(size_from(crop));
  frame.stretch(input_size(frame.size()));

  Transform transform = frame.transform();
  transform.photo = photo_size;
  Raster<Level> image = std::move(frame).image().with_channels(axes->channels);
  if (fit.bgr) image = std::move(image).with_reversed_channels();
  return {to_tensor(image, *axes), transform};
}

}  // namespace

FittedImage fit_image(Photo photo, const PortDeclaration& input, const ImageFit& fit) {
  return std::visit([&](auto& image) { return fit_raster(std::move(image), input, fit); }, photo);
}

Image to_image(const Tensor& output, const std::string& name) {
  const Shape& shape = output.shape();
  const std::optional<ImageAxes> axes = image_axes(*declaration_of(name, output.type(), shape).shape);
  if (!axes || output.size() != axes->channels * shape[axes->height] * shape[axes->height + 1]) {
    throw UsageError("output \"{}\" ({}) is not one grey or colour image, so it cannot be a PNG; write a .npy file",
                     name, to_string(shape));
  }
  Image image({shape[axes->height], shape[axes->height + 1]}, axes->channels);
  for (int64_t at = 0; uint8_t& value : image.values()) {
    const double level = to_double(output.at(tensor_offset(at++, *axes, output.size() / axes->channels)));
    value = std::clamp<int64_t>(to_integer(std::round(level)), 0, 255);
  }
  return image;
}

}  // namespace infer
