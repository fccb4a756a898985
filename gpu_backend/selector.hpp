#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gpu_backend/device.hpp"
#include "gpu_backend/kernel_failure.hpp"
#include "graph/index/named_layout.hpp"
#include "graph/target.hpp"

namespace infer {

/// What a region's speed depends on, in words. It is the same in any model, and however constants are stored.
std::string problem_name(const Graph& graph, const Region& region);

/// A configuration's name up to its first size: "wgmma" for "wgmma 128x64 halo".
std::string family_of(const std::string& configuration);

/// As users write it.
std::string_view name_of(Precision precision);

/// The name of the configuration to take, by the problem's name.
using Tuning = std::map<std::string, std::string>;

/// How far a model's plans go to read one copy of its weights. Each step may cost them some speed.
enum class WeightSharing {
  None,      ///< It has one plan.
  ManyRows,  ///< Products of many rows agree on a layout. Those of a few keep their own.
  AllRows,   ///< They take that layout too, where their fastest kernel can read it.
  Strict,    ///< The device has no room for a second copy, so no kernel or fusion is taken that needs one.
};

struct KernelOptions {
  /// Standard OpenCL only: no vendor instructions.
  bool portable = false;
  /// Where a region has a configuration whose name starts with this, it wins over the tuning and the best guess.
  std::string preferred;
  /// The layout that products must write, or read their weights in.
  std::optional<NamedLayout> layout;
  Tuning tuning;
  WeightSharing sharing = WeightSharing::None;
};

struct Configuration;

/// Chooses each region's kernel from the families that accept it.
class Selector : public Target {
 public:
  Selector(DeviceInfo device, KernelOptions options);

  double launch_cost() const override;
  Preference preference(const Graph& graph, ValueId product) const override;
  bool fuses(const Graph& graph, const Attention& attention) const override;
  bool fuses_norm(const Graph& graph, const ImageNorm& norm) const override;
  int64_t head_multiple(const Graph& graph, const Attention& attention) const override;
  int64_t unit_multiple(const Graph& graph, ValueId recurrence) const override;
  bool recomputes_operands(const Graph& graph, ValueId product) const override;
  bool sums_rows(const Graph& graph, ValueId product) const override;
  int64_t moment_columns(const Graph& graph, const Region& region) const override;
  bool holds_partners(const Graph& graph, ValueId product, int64_t distance) const override;
  bool joins_products(const Graph& graph, const Region& region) const override;
  bool reads_parts(const Graph& graph, const Region& region) const override;
  bool may_read_parts(const Graph& graph, ValueId product) const override;
  bool sorts_updates(const Graph& graph, ValueId scatter) const override;
  bool is_tuned(const Graph& graph, const Region& region) const override;
  bool is_tuned_alone(const Graph& graph, ValueId product) const override;
  bool shares_weights() const override { return options_.sharing != WeightSharing::None; }
  bool has_doubles() const override { return device_.has_doubles; }
  Choice select(const Graph& graph, const Region& region) const override;

  /// Every way to run a region, best guess first. There is always one.
  std::vector<Configuration> configurations(const Graph& graph, const Region& region) const;
  std::vector<std::string> configuration_names(const Graph& graph, const Region& region) const;
  /// The one that the region's root names, or else the first, among those that can read its weights as they are.
  Configuration configuration(const Graph& graph, const Region& region) const;

  /// Rules out the cause of a failure, after which the passes must run again. False if that is ruled out already, so
  /// that nothing else is left to try.
  bool avoid(const KernelFailure& failure);

  /// The tuning names problems by fixed shapes. Where an open shape is one of those in this run, this pins it.
  void pin_tuned_sizes(const Graph& graph) const;

  /// With the limits that its kernels turned out to have.
  const DeviceInfo& device() const { return device_; }
  const KernelOptions& options() const { return options_; }
  /// The configurations and families that it avoids.
  const std::set<std::string>& failed() const { return failed_; }

 private:
  bool has_attention_tiles() const;
  bool has_norm_tiles() const;
  bool has_product_tiles(const Graph& graph, const Region& region) const;
  /// Whether the device, the options or a product's few rows or packed weights rule out the tensor cores' tiles.
  bool needs_other_kernel(const Graph& graph, ValueId product) const;

  DeviceInfo device_;
  KernelOptions options_;
  std::set<std::string> failed_;
};

}  // namespace infer
