#pragma once

#include "gpu_backend/configuration.hpp"

namespace infer {

/// Implicit GEMM in f16 or tf32 on the tensor cores of any NVIDIA GPU from Ampere on. Its loaders are generated, so it
/// also takes the products that Hopper's copy engine cannot feed: transposed, 3-D, and of two computed operands.
std::vector<Configuration> mma_gemm(const Problem& problem);

}  // namespace infer
