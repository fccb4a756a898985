#pragma once

#include "gpu_backend/codegen/routine.hpp"
#include "gpu_backend/configuration.hpp"

namespace infer {

/// A kernel of its own for a routine, with work-groups of `size`.
GridKernel launch_alone(Routine routine, int64_t size);

}  // namespace infer
