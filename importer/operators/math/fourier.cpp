// A short transform is a matrix product. A longer one is split into short ones (Cooley and Tukey), and a length without
// small factors becomes a convolution of a length that has them (Bluestein). So every length takes n log n steps, and
// all of them run in the kernels for products. Signals are [rows, samples, parts] here.

#include "importer/operators/math/fourier.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numbers>

#include "importer/operators/notation.hpp"

namespace infer {
namespace {

constexpr int64_t kLongestProduct = 64;
constexpr int64_t kLargestRadix = 32;

/// [count, 2]: points on the unit circle, each `steps(at)` of `period` steps round it. They are exact on the axes.
Value phasors(Value like, int64_t count, int64_t period, const std::function<int64_t(int64_t)>& steps) {
  return like.builder().constant(Tensor::generate(like.type(), {count, 2}, [&](int64_t at) {
    const int64_t step = steps(at / 2) % period;
    const double angle = 2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(period);
    const double coordinate = at % 2 == 0 ? std::cos(angle) : std::sin(angle);
    return 4 * step % period == 0 ? std::round(coordinate) : coordinate;
  }));
}

Value times_i(Value x) { return flip(x, x.rank() - 1) * vector_of(x.builder(), x.type(), {-1, 1}); }

/// `x` may be real, and `factors` is complex.
Value complex_product(Value x, Value factors) {
  const Value of_real = slice(x, x.rank() - 1, 0, 1) * factors;
  return x.extent(-1) == 1 ? of_real : of_real + slice(x, x.rank() - 1, 1, 1) * times_i(factors);
}

// `sign` is the direction in which the phasors turn: -1, or 1 for the inverse.
Value spectrum(Value x, int64_t sign);

Value spectrum_by_product(Value x, int64_t sign) {
  const int64_t length = x.extent(1);
  const auto steps = [&](int64_t at) { return sign * (at / length) * (at % length); };
  const Value for_real = reshape(phasors(x, length * length, length, steps), {length, length, 2});
  const Value matrix = x.extent(2) == 1 ? for_real : merge_axes(stack({for_real, times_i(for_real)}, 1), 0, 2);
  return reshape_axes(matmul(merge_axes(x, 1, 3), merge_axes(matrix, 1, 3)), 1, 2, {length, 2});
}

Value spectrum_by_factors(Value x, int64_t radix, int64_t sign) {
  const int64_t length = x.extent(1);
  const int64_t rest = length / radix;
  const auto swapped = [](Value grid) { return move_axis(grid, 2, 1); };
  const auto along_rows = [&](Value grid) {
    return reshape_axes(spectrum(merge_axes(grid, 0, 2), sign), 0, 1, extents(grid, 0, 2));
  };
  const Value twiddles = phasors(x, length, length, [&](int64_t at) { return sign * (at / radix) * (at % radix); });
  const Value coarse = along_rows(swapped(reshape_axes(x, 1, 2, {radix, rest})));
  const Value fine = along_rows(swapped(complex_product(coarse, reshape(twiddles, {rest, radix, 2}))));
  return merge_axes(swapped(fine), 1, 3);
}

Value spectrum_by_convolution(Value x, int64_t sign) {
  const int64_t length = x.extent(1);
  const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1));
  const Value chirp = phasors(x, length, 2 * length, [&](int64_t at) { return sign * at * at; });
  // Distances go round the padded length. Those past `length` meet only zeros, or results that are dropped.
  const Value filter = phasors(x, padded, 2 * length, [&](int64_t at) {
    const int64_t distance = std::min(at, padded - at);
    return -sign * distance * distance;
  });
  const Value response = spectrum(insert_axis(filter, 0), -1) / padded;
  const Value signal = spectrum(pad_axis(complex_product(x, chirp), 1, 0, padded - length, 0.0), -1);
  return complex_product(slice(spectrum(complex_product(signal, response), 1), 1, 0, length), chirp);
}

Value spectrum(Value x, int64_t sign) {
  const int64_t length = x.extent(1);
  if (length <= kLongestProduct) return spectrum_by_product(x, sign);
  for (int64_t radix = kLargestRadix; radix > 1; --radix) {
    if (length % radix == 0) return spectrum_by_factors(x, radix, sign);
  }
  return spectrum_by_convolution(x, sign);
}

}  // namespace

Value fourier(Value x, int64_t length, int64_t bins, bool inverse) {
  constexpr int64_t kLongest = 1 << 24;
  if (length > kLongest) throw ModelError("a transform's length must be at most {}, not {}", kLongest, length);
  if (x.extent(-1) != 1 && x.extent(-1) != 2)
    throw ModelError("a signal's last extent must be 1 or 2, not {}", x.extent(-1));
  const int axis = x.rank() - 2;
  const Value rows = merge_axes(pad_axis(x, axis, 0, length - x.extent(axis), 0.0), 0, axis);
  return reshape_axes(slice(spectrum(rows, inverse ? 1 : -1), 1, 0, bins), 0, 1, extents(x, 0, axis));
}

}  // namespace infer
