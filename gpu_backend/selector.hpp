#pragma once

#include <string>
#include <vector>

#include "gpu_backend/device.hpp"
#include "graph/target.hpp"

namespace infer {

struct KernelOptions {
  /// Standard OpenCL only: no vendor instructions.
  bool portable = false;
  /// Where a region has a configuration whose name starts with this, it wins over the best guess.
  std::string preferred;
};

struct Configuration;

/// Chooses each region's kernel from the families that accept it.
class Selector : public Target {
 public:
  Selector(DeviceInfo device, KernelOptions options);

  Preference preference(const Graph& graph, ValueId product) const override;
  Choice select(const Graph& graph, const Region& region) const override;

  /// Every way to run a region, best guess first. There is always one.
  std::vector<Configuration> configurations(const Graph& graph, const Region& region) const;
  /// The one that the region's root names, or else the first, among those that can read its weights as they are.
  Configuration configuration(const Graph& graph, const Region& region) const;

  const KernelOptions& options() const { return options_; }

 private:
  DeviceInfo device_;
  KernelOptions options_;
};

}  // namespace infer
