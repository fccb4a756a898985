#include "engine/version.hpp"

namespace infer {

const char* version() { return INFER_VERSION; }

}  // namespace infer
