#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace infer {

/// Counts magnitudes in bins that widen with them, 64 to an octave. A bin's number is the leading bits of the f32s in
/// it, so all batches have the same bins, and one pass over the samples is enough.
class Histogram {
 public:
  /// An f32's bits below its bin's number.
  static constexpr int kDroppedBits = 17;
  /// The bins, down from the largest magnitude's, that are told apart. The last holds all that is as good as zero.
  static constexpr int64_t kDepth = 1024;

  /// `counts` has kDepth entries, the first for the bin of `largest`. A negative weight takes counts back.
  void add(float largest, const std::vector<double>& counts, double weight);

  /// Of all values, zeros included.
  double total() const { return total_; }
  /// The counts in equally wide bins from 0 to `limit`, without the values that are as good as zero.
  std::vector<double> evenly_binned(double limit, int64_t bins) const;

 private:
  std::map<int64_t, double> counts_;
  double total_ = 0;
};

}  // namespace infer
