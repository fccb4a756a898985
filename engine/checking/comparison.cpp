#include "engine/checking/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace infer {
namespace {

/// The errors' root mean square is then a third of the values'.
constexpr double kLeastInt8SignalToNoiseDb = 10;

struct DefaultTolerance {
  double relative;
  double share_of_largest;
};

DefaultTolerance default_tolerance(Precision precision, DataType type) {
  if (!is_float(type)) return {0, 0};
  return precision == Precision::F32 && size_of(type) >= 4 ? DefaultTolerance{1e-3, 2e-4}
                                                           : DefaultTolerance{1e-2, 8e-3};
}

/// A Scalar has only the bits of a u64.
double real_at(const Tensor& tensor, int64_t offset) {
  const Scalar element = tensor.at(offset);
  return tensor.type() == DataType::U64 ? static_cast<double>(static_cast<uint64_t>(to_integer(element)))
                                        : to_double(element);
}

double error_between(const Tensor& actual, const Tensor& expected, int64_t offset) {
  const double first = real_at(actual, offset);
  const double second = real_at(expected, offset);
  // Integers that differ can round to the same double.
  if (!is_float(actual.type()) && !is_float(expected.type())) {
    return first == second && actual.at(offset) == expected.at(offset) ? 0 : std::max(1.0, std::abs(first - second));
  }
  if (first == second || (std::isnan(first) && std::isnan(second))) return 0;
  return std::isnan(first - second) ? std::numeric_limits<double>::infinity() : std::abs(first - second);
}

}  // namespace

Energy& Energy::operator+=(const Energy& other) {
  signal += other.signal;
  noise += other.noise;
  return *this;
}

double Energy::signal_to_noise_db() const {
  return noise == 0 ? std::numeric_limits<double>::infinity() : 10 * std::log10(signal / noise);
}

Energy energy_of(const Tensor& actual, const Tensor& expected) {
  Energy energy;
  for (int64_t offset = 0; offset < expected.size(); ++offset) {
    if (const double wanted = real_at(expected, offset); std::isfinite(wanted)) energy.signal += std::pow(wanted, 2);
    energy.noise += std::pow(error_between(actual, expected, offset), 2);
  }
  return energy;
}

Comparison compare(const NamedTensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const Tensor& tensor = actual.tensor;
  Comparison result{.name = actual.name, .shape = tensor.shape(), .expected_shape = expected.shape()};
  if (result.shape != result.expected_shape) {
    result.obstacle =
        fmt::format("its shape is {}, but {} was expected", to_string(result.shape), to_string(result.expected_shape));
    return result;
  }

  for (int64_t offset = 0; offset < expected.size(); ++offset) {
    const double value = real_at(expected, offset);
    if (std::isfinite(value)) result.largest_value = std::max(result.largest_value, std::abs(value));
  }
  const DefaultTolerance usual = default_tolerance(tolerance.precision, tensor.type());
  const double relative = tolerance.relative.value_or(usual.relative);
  const double absolute = tolerance.absolute.value_or(usual.share_of_largest * result.largest_value);
  result.signal_to_noise_db = energy_of(tensor, expected).signal_to_noise_db();
  const bool goes_by_noise =
      tolerance.precision == Precision::Int8 && is_float(tensor.type()) && !tolerance.relative && !tolerance.absolute;
  if (goes_by_noise) result.least_signal_to_noise_db = kLeastInt8SignalToNoiseDb;

  std::pair worst{false, -1.0};
  for (int64_t offset = 0; offset < tensor.size(); ++offset) {
    const double wanted = real_at(expected, offset);
    const double error = error_between(tensor, expected, offset);
    const bool is_mismatch = std::isinf(error) || (!goes_by_noise && error > absolute + relative * std::abs(wanted));
    result.mismatches += is_mismatch ? 1 : 0;
    result.largest_error = std::max(result.largest_error, error);
    if (std::pair(is_mismatch, error) <= worst) continue;
    worst = {is_mismatch, error};
    result.worst_offset = offset;
    result.worst_actual = real_at(tensor, offset);
    result.worst_expected = wanted;
  }
  return result;
}

bool all_pass(const std::vector<Comparison>& comparisons) {
  return std::ranges::all_of(comparisons, &Comparison::passes);
}

}  // namespace infer
