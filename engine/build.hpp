#pragma once

#include "engine/engine.hpp"
#include "engine/ports.hpp"

namespace infer {

/// Builds what runs on inputs of these declarations will need, which also fills the cache. A `sample` of such
/// inputs, if there is one, gives the values and types to start from.
void build_ahead(const Engine& engine, const Declarations& inputs, const NamedTensors& sample = {});

// Its parts, for callers that share them out: the shapes of the required inputs in each size class, and one's build.
std::vector<std::vector<Shape>> shapes_to_build(const Declarations& inputs);
void build_for(const Engine& engine, const Declarations& inputs, const std::vector<Shape>& shapes,
               const NamedTensors& sample);

}  // namespace infer
