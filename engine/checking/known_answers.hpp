#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "gpu_backend/device.hpp"
#include "gpu_backend/selector.hpp"

// A driver compiles our kernels, and may do so wrongly. So kernel families are tried on graphs whose answers the host
// knows.

namespace infer {

struct FamilyCheck {
  std::string family;
  Precision precision;
  std::string fault;  ///< Empty if its answer is right.
  double error = 0;   ///< As a share of the answer's largest value.
  double ms = 0;      ///< Of the trial.
};

using Families = std::map<Precision, std::set<std::string>>;
/// Those that the passes have given a graph.
Families families_of(const Graph& graph);

/// Throws a KernelFailure if one of them is wrong on this GPU. Each is tried once for each device and driver, and the
/// verdict is kept with the built programs. CPU devices are left to the project's own tests.
void require_right_families(const Device& device, const Selector& selector, const Families& used);

struct DeviceCheck {
  struct Product {
    Precision precision;
    std::string kernel;
    double operations_per_second;
    bool is_right;
  };

  DeviceInfo device;
  std::vector<FamilyCheck> families;
  int64_t product_side;
  std::vector<Product> products;
  double memory_bytes_per_second;
  double link_bytes_per_second;  ///< To the device and back, from ordinary memory.

  bool passes() const;
};

/// Tries every family that the device has, and times a large product and a copy.
DeviceCheck check_device(const Device& device);

}  // namespace infer
