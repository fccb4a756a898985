#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "engine/named_tensor.hpp"
#include "graph/analysis/independence.hpp"
#include "tools/inputs/declarations.hpp"

namespace infer {

/// Where a model's inputs and outputs have their batch, and so how samples join and their results part.
///
/// The batch is the first dimension of the first input that has one. Other ports have it wherever they repeat its
/// name; failing that, an input has it first if that dimension is alike, and an output always.
class BatchAxes {
 public:
  BatchAxes(const Declarations& inputs, const Declarations& outputs);

  /// Nothing, if the batch is open.
  std::optional<int64_t> fixed_size() const { return fixed_size_; }
  /// What the model's graph says about a batch of rows like this one.
  Independence independence(const Model& model, const NamedTensors& row) const;

  /// Whether a sample is one row of a batch. Any other runs by itself.
  bool is_row(const NamedTensors& sample) const;
  /// Whether two rows have equal shapes, and equal values in the inputs that are not joined.
  bool can_join(const NamedTensors& first, const NamedTensors& second) const;
  /// The inputs for a batch of `size`. The last row is repeated to fill it.
  NamedTensors join(std::span<const NamedTensors> rows, int64_t size) const;
  /// One row's share of a batch's outputs. Throws a UsageError for an output that has no row for each sample.
  NamedTensors part(const NamedTensors& outputs, int64_t row, int64_t size) const;

 private:
  std::string lead_;  ///< The input that defines the batch.
  std::optional<int64_t> fixed_size_ = 1;
  std::map<std::string, size_t> input_axes_;
  std::map<std::string, size_t> output_axes_;
};

}  // namespace infer
