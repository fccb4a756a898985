#pragma once

#include <cstdint>
#include <string>

#include "graph/error.hpp"

namespace infer {

/// The device refused one kernel, so others may still serve: see Selector::avoid.
class KernelFailure : public DeviceError {
 public:
  KernelFailure(const std::string& configuration, std::string_view complaint, int64_t group_limit = 0)
      : DeviceError("the kernel \"{}\" {}", configuration, complaint),
        configuration_(configuration),
        group_limit_(group_limit) {}

  const std::string& configuration() const { return configuration_; }
  /// The work-items that it could have had, if it failed for having more; else 0.
  int64_t group_limit() const { return group_limit_; }

 private:
  std::string configuration_;
  int64_t group_limit_;
};

}  // namespace infer
