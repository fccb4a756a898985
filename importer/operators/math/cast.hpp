#pragma once

#include "importer/onnx_node.hpp"

namespace infer {

/// What Cast does, to and from strings too, with the node's attributes for rounding.
Value converted(const OnnxNode& node, Value x, DataType type);

/// A cast in which an 8-bit float takes its greatest finite value in place of anything greater.
Value saturating_cast(Value x, DataType type);

}  // namespace infer
