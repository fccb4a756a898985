#pragma once

#include <string>

#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

/// The tile machine's source, around the workers' functions.
std::string tile_program_source(const SnippetSet& variants);

/// Gives compiled PTX the target sm_90a, and uncovers the instructions that need it. No build option does this.
std::string retarget_to_sm_90a(std::string ptx);

}  // namespace infer
