#pragma once

#include "importer/onnx_node.hpp"

namespace infer {

/// The average pooling of `x` that a node's attributes describe.
Value average_pool(const OnnxNode& node, Value x);

}  // namespace infer
