#pragma once

#include <cstddef>
#include <span>
#include <string>

// Protobuf copies all that it parses. So a large model is parsed without the elements of its tensors, which stay where
// they are in the mapped file.

namespace infer {

/// The fields, unknown to ONNX, that say where in the file a TensorProto's raw_data was.
constexpr int kPayloadOffsetField = 18'001;
constexpr int kPayloadSizeField = 18'002;

/// A serialised ModelProto in which those take the place of every long raw_data. What is damaged stays as it is.
std::string without_payloads(std::span<const std::byte> model);

}  // namespace infer
