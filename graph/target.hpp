#pragma once

#include <optional>
#include <string>

#include "graph/analysis/attention.hpp"
#include "graph/analysis/image_norms.hpp"
#include "graph/analysis/region.hpp"

namespace infer {

/// What the passes may ask about a device's kernels.
class Target {
 public:
  /// What the fastest kernel for a Conv or a MatMul needs of the tensors around it.
  struct Preference {
    /// For the left operand, unless it has that type and `copy_strides` already. Nothing, if any storage will do.
    std::optional<Storage> operand;
    /// The same for a right operand that is computed, which may have `copy_strides` along either of its last two axes.
    std::optional<Storage> right;
    /// For the result.
    Layout result;
    /// The kernel multiplies this many channels at once, and wastes the rest of a narrower block.
    int64_t channel_block = 1;
    /// The device would be busier with an ungrouped Conv's channels summed in this many equal parts.
    int64_t depth_parts = 1;
    /// The result takes its layout, and the operands keep theirs, whatever that costs.
    bool is_forced = false;
  };

  struct Choice {
    std::string kernel;
    /// How the kernel wants the right operand of the region's product, where that is constant.
    std::optional<Storage> weights;
    Precision arithmetic = Precision::F32;
    std::optional<Storage> second_weights;  ///< The same for its second product.
  };

  virtual ~Target() = default;

  /// The time that one more kernel takes to start, as the bytes that the device could have moved instead.
  virtual double launch_cost() const = 0;
  virtual Preference preference(const Graph& graph, ValueId product) const = 0;
  /// Whether one kernel can do all of it. The queries, keys and values then need to be halves, with `copy_strides`
  /// along their features.
  virtual bool fuses(const Graph& graph, const Attention& attention) const = 0;
  /// That kernel takes heads whose features are a multiple of this. It is 1 if no padding would help.
  virtual int64_t head_multiple(const Graph& /*graph*/, const Attention& /*attention*/) const { return 1; }
  /// The same for the units of a Recurrence, and the kernel that does all its steps.
  virtual int64_t unit_multiple(const Graph& /*graph*/, ValueId /*recurrence*/) const { return 1; }
  /// Whether one kernel can do all of it, and the maps after it.
  virtual bool fuses_norm(const Graph& /*graph*/, const ImageNorm& /*norm*/) const { return false; }
  /// Whether the kernel of this product, or of the attention that ends in it, can compute its operands as it loads
  /// them, in any storage. It has so few rows that this costs less than waiting for another kernel.
  virtual bool recomputes_operands(const Graph& /*graph*/, ValueId /*product*/) const { return false; }
  /// Whether the kernel of this MatMul can take each `row_moment` of its left operand on the way, for its epilogue.
  virtual bool sums_rows(const Graph& /*graph*/, ValueId /*product*/) const { return false; }
  /// The `moment_columns` that the region's kernel could keep for its root, or 0.
  virtual int64_t moment_columns(const Graph& /*graph*/, const Region& /*region*/) const { return 0; }
  /// Whether the epilogue of this MatMul can read each column's `partner_of`, at no loss of speed.
  virtual bool holds_partners(const Graph& /*graph*/, ValueId /*product*/, int64_t /*distance*/) const { return false; }
  /// Whether a region of two products, which are no attention, or one with a `partner_distance` or
  /// `windows_after_product`, has a kernel that is quicker than two.
  virtual bool joins_products(const Graph& /*graph*/, const Region& /*region*/) const { return false; }
  /// Whether the region's product has `source_parts`, and its kernel reads them as quickly as a whole.
  virtual bool reads_parts(const Graph& /*graph*/, const Region& /*region*/) const { return false; }
  /// Whether this pointwise Conv's operand would suit that kernel as such a part.
  virtual bool may_read_parts(const Graph& /*graph*/, ValueId /*product*/) const { return false; }
  /// Whether a Scatter has so many updates for each line that it is better off sorting them first.
  virtual bool sorts_updates(const Graph& /*graph*/, ValueId /*scatter*/) const { return false; }
  /// Whether the user's tuning has a kernel for this region, for this MatMul with no more than a bias, or for this
  /// Conv. That choice would be lost if it became another.
  virtual bool is_tuned(const Graph& /*graph*/, const Region& /*region*/) const { return false; }
  virtual bool is_tuned_alone(const Graph& /*graph*/, ValueId /*product*/) const { return false; }
  /// Whether the model has plans for other sizes too. Weights that only some of them join are then held twice.
  virtual bool shares_weights() const { return false; }
  virtual bool has_doubles() const { return true; }
  virtual Choice select(const Graph& graph, const Region& region) const = 0;
};

}  // namespace infer
