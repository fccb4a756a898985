#pragma once

#include "graph/error.hpp"

namespace infer {

/// A kernel was to read or write past a tensor's end, so the results are void.
class BadIndex : public UsageError {
 public:
  BadIndex() : UsageError("an index that comes from the inputs lies outside its tensor") {}
};

}  // namespace infer
