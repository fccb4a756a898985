#include "engine/version.hpp"

#include "source_digest.hpp"

namespace infer {

const char* version() { return INFER_VERSION; }
const char* source_digest() { return INFER_SOURCE_DIGEST; }

}  // namespace infer
