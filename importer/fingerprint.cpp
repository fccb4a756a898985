#include <fmt/core.h>
#include <xxhash.h>

#include "importer/format/definitions.hpp"

namespace infer {

std::string Model::fingerprint() const {
  XXH64_hash_t hash = 0;
  const auto add = [&](const auto& bytes) { hash = XXH64(bytes.data(), bytes.size(), hash); };
  const auto add_tensor = [&](const Tensor& tensor) {
    // The numbers that stand for strings differ between processes.
    if (tensor.type() != DataType::String) add(tensor.bytes());
  };
  for (const auto& [name, tensor] : definition_->graph.initializers) {
    add(name);
    add_tensor(tensor);
  }
  for (const NodeDefinition& node : definition_->graph.nodes) {
    add(node.type);
    for (const std::string& name : node.inputs) add(name);
    for (const std::string& name : node.outputs) add(name);
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute)) add_tensor(*tensor);
    }
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace infer
