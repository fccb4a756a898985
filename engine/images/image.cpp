#include "engine/images/image.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>
#include <utility>

#include "graph/error.hpp"

namespace infer {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 28;
/// Of a filter's weights, which leaves room in 32 bits for a sum of bytes.
constexpr int kFractionBits = 22;

/// The weights of the neighbouring source pixels that make one pixel.
struct Filter {
  int64_t first;
  std::vector<int32_t> weights;
};

/// A triangle, which widens when shrinking so that every source pixel counts.
Filter filter_for(int64_t place, int64_t from, int64_t to) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double radius = std::max(scale, 1.0);
  const double centre = (static_cast<double>(place) + 0.5) * scale;
  Filter filter{.first = std::max(std::lround(centre - radius), 0L)};
  std::vector<double> shares;
  for (int64_t source = filter.first; source < std::min(std::lround(centre + radius), from); ++source) {
    shares.push_back(std::max(0.0, 1 - std::abs(static_cast<double>(source) + 0.5 - centre) / radius));
  }
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (const double share : shares) {
    filter.weights.push_back(static_cast<int32_t>(std::lround(std::ldexp(share / sum, kFractionBits))));
  }
  return filter;
}

template <class Level>
Level filtered(const Filter& filter, const Level* line, int64_t stride) {
  using Sum = std::conditional_t<sizeof(Level) == 1, int32_t, int64_t>;
  Sum sum = 1 << (kFractionBits - 1);
  for (int64_t source = filter.first; const Sum weight : filter.weights) sum += weight * line[source++ * stride];
  return static_cast<Level>(std::min<Sum>(sum >> kFractionBits, Raster<Level>::kWhite));
}

}  // namespace

template <class Level>
Raster<Level>::Raster(ImageSize size, int64_t channels, Level fill) : size_(size), channels_(channels) {
  if (size.height < 1 || size.width < 1 || size.height > kMostPixels / size.width) {
    throw UsageError("an image of {}x{} pixels is empty or too large", size.height, size.width);
  }
  values_.assign(size.height * size.width * channels, fill);
}

template <class Level>
Raster<Level> Raster<Level>::resized(ImageSize size) const {
  const auto [height, width] = size_;
  const int64_t channels = channels_;
  if (size == size_) return *this;

  Raster narrowed({height, size.width}, channels);
  std::vector<Filter> across(size.width);
  for (int64_t x = 0; x < size.width; ++x) across[x] = filter_for(x, width, size.width);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < size.width; ++x) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        narrowed.pixel(y, x)[channel] = filtered(across[x], pixel(y, 0) + channel, channels);
      }
    }
  }

  Raster result(size, channels);
  const int64_t row = size.width * channels;
  for (int64_t y = 0; y < size.height; ++y) {
    const Filter down = filter_for(y, height, size.height);
    for (int64_t at = 0; at < row; ++at) result.pixel(y, 0)[at] = filtered(down, narrowed.pixel(0, 0) + at, row);
  }
  return result;
}

template <class Level>
Raster<Level> Raster<Level>::window(ImageSize size, int64_t top, int64_t left, Level fill) const {
  Raster result(size, channels_, fill);
  const int64_t first = std::max(left, 0L);
  const int64_t count = std::min(left + size.width, size_.width) - first;
  for (int64_t y = std::max(top, 0L); y < std::min(top + size.height, size_.height); ++y) {
    std::copy_n(pixel(y, first), count * channels_, result.pixel(y - top, first - left));
  }
  return result;
}

template <class Level>
Raster<Level> Raster<Level>::with_channels(int64_t channels) && {
  if (channels_ == channels) return std::move(*this);
  Raster result(size_, channels);
  for (size_t at = 0; Level & value : result.values()) {
    value =
        channels == 3
            ? values_[at / 3]
            : (19595U * values_[3 * at] + 38470U * values_[3 * at + 1] + 7471U * values_[3 * at + 2] + 0x8000) >> 16;
    ++at;
  }
  return result;
}

template <class Level>
Raster<Level> Raster<Level>::with_reversed_channels() && {
  for (auto first = values_.begin(); first != values_.end(); first += channels_) {
    std::reverse(first, first + channels_);
  }
  return std::move(*this);
}

template <class Level>
Raster<Level> Raster<Level>::upright(int orientation) && {
  if (orientation < 2 || orientation > 8) return std::move(*this);
  const bool is_transposed = orientation >= 5;
  const bool is_mirrored = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool is_flipped = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [height, width] = size_;
  Raster result(is_transposed ? ImageSize{width, height} : size_, channels_);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      const Level* from = pixel(is_flipped ? height - 1 - y : y, is_mirrored ? width - 1 - x : x);
      std::copy_n(from, channels_, is_transposed ? result.pixel(x, y) : result.pixel(y, x));
    }
  }
  return result;
}

template class Raster<uint8_t>;
template class Raster<uint16_t>;

}  // namespace infer
