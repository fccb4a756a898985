#include "engine/version.hpp"

namespace infer {

std::string_view version() { return INFER_VERSION; }

}  // namespace infer
