#pragma once

#include <string>

#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

/// The tile machine's source, around the workers' functions.
/// A result slot has room for `vector_columns` words of its epilogue's vectors.
std::string tile_program_source(const SnippetSet& variants, int64_t vector_columns);

/// Gives compiled PTX the target sm_90a, and uncovers the instructions that need it. No build option does this.
std::string retarget_to_sm_90a(std::string ptx);

}  // namespace infer
