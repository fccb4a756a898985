#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace infer {

/// An extent as the model declares it: fixed, or open and perhaps named.
struct Dimension {
  std::optional<int64_t> extent;
  std::string name;
};

struct PortDeclaration {
  std::string name;
  DataType type;
  std::optional<std::vector<Dimension>> shape;  ///< Nothing where even the rank is open.
  bool has_default = false;                     ///< An input with an initializer, which need not be given.
};

/// What one run gives for an input.
struct InputBinding {
  std::string name;
  Shape shape;
};

struct ImportRequest {
  /// Become the graph's inputs, in this order. Every input without a default is among them.
  std::vector<InputBinding> inputs;
  /// Any of the model's tensors, inner ones too; empty for its declared outputs.
  std::vector<std::string> outputs;
};

/// An ONNX file. Failures are ModelErrors, except that a file that cannot be opened is a UsageError.
class Model {
 public:
  explicit Model(const std::filesystem::path& path);

  std::vector<PortDeclaration> inputs() const;
  std::vector<PortDeclaration> outputs() const;

  /// The graph for these input shapes.
  Graph import(const ImportRequest& request) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace infer
