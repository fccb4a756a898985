#pragma once

#include "graph/error.hpp"

namespace infer {

/// A value did not fit in a half, so the results are void. A plan without halves can compute them.
class HalfOverflow : public DeviceError {
 public:
  HalfOverflow() : DeviceError("a value is too large for f16") {}
};

}  // namespace infer
