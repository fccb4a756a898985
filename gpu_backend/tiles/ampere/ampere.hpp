#pragma once

#include "gpu_backend/tiles/machine/architecture.hpp"

namespace infer {

/// `mma.sync`, fed by the workers' own copies, in 48 KB of local memory. It serves every GPU from Turing on but Hopper.
const Architecture& ampere_architecture();

}  // namespace infer
