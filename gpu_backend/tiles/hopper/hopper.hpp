#pragma once

#include "gpu_backend/tiles/machine/architecture.hpp"

namespace infer {

/// The copy engine feeds `wgmma` through rings in local memory. roles.cl has the picture.
const Architecture& hopper_architecture();
Architecture::Products hopper_products();
Architecture::Strips hopper_strips();

/// Those of the rings.
inline constexpr int kPageBytes = 8192;
/// The ring has one more, unless long vectors take its room.
inline constexpr int kSourcePages = 9;
inline constexpr int kWeightPages = 12;
inline constexpr int64_t kMostBoxBytes = int64_t{kSourcePages / 2} * kPageBytes;

}  // namespace infer
