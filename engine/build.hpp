#pragma once

#include "engine/engine.hpp"
#include "engine/ports.hpp"

namespace infer {

/// Builds what runs on inputs of these declarations will need, which also fills the cache.
void build_ahead(const Engine& engine, const Declarations& inputs);

}  // namespace infer
