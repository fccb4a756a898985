#pragma once

#include "gpu_backend/configuration.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"

namespace infer {

/// A product's region as a layer with its epilogue, to which `write_work` adds the kind and OWN(work).
TileLayer product_layer(const Problem& problem, const Tiling& tiling,
                        void (*write_work)(TileLayer& layer, const Graph& graph, const ProductPlan& plan));

}  // namespace infer
