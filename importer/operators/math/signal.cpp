#include <cmath>
#include <numbers>

#include "importer/operators/families.hpp"
#include "importer/operators/math/fourier.hpp"
#include "importer/operators/notation.hpp"

// A signal's last axis holds the real part and, if it has two elements, the imaginary part.

namespace infer {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// The real signal whose spectrum starts with `x`. Each bin also stands for its mirror image, unless it is its own.
Value real_inverse(Value x, int64_t length) {
  const int axis = x.rank() - 2;
  x = slice(x, axis, 0, std::min<int64_t>(x.extent(axis), length / 2 + 1));
  const Value has_mirror = ~equal(positions(x.builder(), x.shape(), axis) * 2 % length, 0);
  return slice(fourier(where(has_mirror, x * 2, x), length, length, true), axis + 1, 0, 1);
}

Value dft(const OnnxNode& node) {
  const int rank = node.input(0).rank();
  const int axis = node.opset() < 20 ? node.axis(rank, 1) : resolve_axis(node.read_integer(2, -2), rank);
  if (axis == rank - 1) throw ModelError("the last axis holds the complex parts, and cannot be transformed");
  const Value x = move_axis(node.input(0), axis, rank - 2);
  const bool one_sided = node.flag("onesided");
  const bool inverse = node.flag("inverse");
  const int64_t length =
      bounded(node.read_integer(1, one_sided && inverse ? 2 * (x.extent(-2) - 1) : x.extent(-2)), "dft_length", 1);
  const Value y =
      one_sided && inverse ? real_inverse(x, length) : fourier(x, length, one_sided ? length / 2 + 1 : length, inverse);
  return move_axis(inverse ? y / length : y, rank - 2, axis);
}

Value stft(const OnnxNode& node) {
  const Value x = node.input(0).rank() == 2 ? append_axes(node.input(0), 1) : node.input(0, 3);
  const int64_t step = bounded(node.read_integer(1), "frame_step", 1);
  const int64_t length =
      bounded(node.read_integer(3, node.has_input(2) ? node.input(2).size() : x.extent(1)), "frame_length", 1);
  if (length > x.extent(1)) throw ModelError("a frame of {} does not fit in a signal of {}", length, x.extent(1));
  Value frames =
      windows(transposed(x), {{.size = length, .count = (x.extent(1) - length) / step + 1, .stride = step}}, 0.0);
  if (node.has_input(2)) frames = frames * node.input(2, 1);
  return fourier(move_axis(frames, 1, 3), length, node.flag("onesided", true) ? length / 2 + 1 : length, false);
}

/// A sum of the cosines of whole multiples of the angle.
Value cosine_window(const OnnxNode& node, const std::vector<double>& weights) {
  const int64_t size = bounded(node.read_integer(0), "the size", 0);
  const int64_t period = std::max<int64_t>(node.flag("periodic", true) ? size : size - 1, 1);
  const Value angle = cast(positions(node.builder(), {size}, 0), DataType::F32) * (kTurn / static_cast<double>(period));
  const Value multiples = cast(positions(node.builder(), {std::ssize(weights)}, 0), DataType::F32);
  const Value terms =
      map(Function::Cos, {append_axes(angle, 1) * multiples}) * vector_of(node.builder(), DataType::F32, weights);
  return cast(sum(terms, {1}, false), node.type("output_datatype", DataType::F32));
}

Value mel_weight_matrix(const OnnxNode& node) {
  constexpr int64_t kMostBands = 1 << 16;
  const int64_t bands = bounded(node.read_integer(0), "num_mel_bins", 1);
  if (bands > kMostBands) throw ModelError("num_mel_bins cannot be {}", bands);
  const int64_t length = bounded(node.read_integer(1), "dft_length", 1);
  const auto mel = [&](size_t which) { return 2595 * std::log10(1 + node.read_real(which) / 700); };
  std::vector<double> bins(bands + 2);
  for (double edge = 0; double& bin : bins) {
    const double hertz =
        700 * (std::pow(10, std::lerp(mel(3), mel(4), edge++ / static_cast<double>(bins.size())) / 2595) - 1);
    bin = std::floor(static_cast<double>(length + 1) * hertz / node.read_real(2));
  }
  const Value edges = vector_of(node.builder(), DataType::F32, bins);
  const Value low = slice(edges, 0, 0, bands);
  const Value peak = slice(edges, 0, 1, bands);
  const Value high = slice(edges, 0, 2, bands);
  const Value bin = cast(positions(node.builder(), {length / 2 + 1, bands}, 0), DataType::F32);
  const Value slope =
      where(less(bin, peak), (bin - low) / maximum(peak - low, 1), (high - bin) / maximum(high - peak, 1));
  return cast(where(equal(bin, peak), 1, maximum(slope, 0)), node.type("output_datatype", DataType::F32));
}

}  // namespace

OperatorTable signal_operators() {
  return {
      {"BlackmanWindow",
       [](const OnnxNode& node) { return cosine_window(node, {0.42, -0.5, 0.08}); },
       {1, "output_datatype:type periodic"}},
      {"DFT", dft, {3, "axis inverse onesided"}, Arithmetic::Widened},
      {"HammingWindow",
       [](const OnnxNode& node) { return cosine_window(node, {25.0 / 46, -21.0 / 46}); },
       {1, "output_datatype:type periodic"}},
      {"HannWindow",
       [](const OnnxNode& node) { return cosine_window(node, {0.5, -0.5}); },
       {1, "output_datatype:type periodic"}},
      {"MelWeightMatrix", mel_weight_matrix, {5, "output_datatype:type"}},
      {"STFT", stft, {4, "onesided"}, Arithmetic::Widened},
  };
}

}  // namespace infer
