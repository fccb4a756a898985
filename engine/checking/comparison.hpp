#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/named_tensor.hpp"
#include "graph/target.hpp"

namespace infer {

/// An element passes if |actual - expected| <= absolute + relative * |expected|. What is not given follows from the
/// precision: the absolute part is then a share of the tensor's largest value, and integers must be equal.
///
/// In int8, a few elements saturate by design. So unless a part is given, floats pass by their signal-to-noise ratio.
struct Tolerance {
  Precision precision = Precision::F32;
  std::optional<double> relative;
  std::optional<double> absolute;
};

/// Sums of squares, of the expected values and of the errors.
struct Energy {
  double signal = 0;
  double noise = 0;

  Energy& operator+=(const Energy& other);
  /// Infinite without noise.
  double signal_to_noise_db() const;
};

/// Of tensors of one size. Where a value that is not finite was expected, only a difference counts, as infinite noise.
Energy energy_of(const Tensor& actual, const Tensor& expected);

struct Comparison {
  std::string name;
  Shape shape;
  Shape expected_shape;
  /// Why no elements could be compared, if none could: "its shape is 2x3, but 3x2 was expected".
  std::string obstacle;
  int64_t mismatches = 0;
  double largest_error = 0;  ///< Infinite where only one side is a number.
  double largest_value = 0;  ///< The greatest finite magnitude that was expected.
  /// The element with the largest error, among the mismatches if there are any.
  int64_t worst_offset = 0;
  double worst_actual = 0;
  double worst_expected = 0;
  double signal_to_noise_db = 0;
  /// The least ratio that passes, if that decides and not each element.
  std::optional<double> least_signal_to_noise_db;

  bool is_noisy() const { return least_signal_to_noise_db && signal_to_noise_db < *least_signal_to_noise_db; }
  bool passes() const { return obstacle.empty() && mismatches == 0 && !is_noisy(); }
  double relative_error() const { return largest_error == 0 ? 0 : largest_error / largest_value; }
};

Comparison compare(const NamedTensor& actual, const Tensor& expected, const Tolerance& tolerance);

bool all_pass(const std::vector<Comparison>& comparisons);

}  // namespace infer
