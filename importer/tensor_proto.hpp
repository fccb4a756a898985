#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "importer/model.hpp"

// The contents of .pb files. Bytes that are not what they should be are a UsageError.

namespace infer {

Tensor read_tensor_proto(std::span<const std::byte> bytes);
std::string write_tensor_proto(const Tensor& tensor, std::string_view name);

/// The tensors in the tensor, sequence, map or optional that `port` declares.
std::vector<Tensor> read_port_proto(std::span<const std::byte> bytes, const PortDeclaration& port);
std::string write_port_proto(std::span<const Tensor> tensors, const PortDeclaration& port);

}  // namespace infer
