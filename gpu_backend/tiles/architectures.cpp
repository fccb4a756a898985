#include "gpu_backend/tiles/ampere/ampere.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/hopper/hopper.hpp"

namespace infer {

const Architecture& architecture_of(const DeviceInfo& device) {
  // Later GPUs have dropped `wgmma`.
  return device.cuda_capability == 90 ? hopper_architecture() : ampere_architecture();
}

}  // namespace infer
