#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "importer/format/mapped_file.hpp"
#include "importer/model.hpp"

// What an ONNX file says, as plain values. Only this folder knows the messages that they come from.

namespace infer {

struct GraphDefinition;

/// In a function's body: stands for an attribute of the node that calls the function.
struct AttributeReference {
  std::string name;
};

using Attribute =
    std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, std::vector<std::string>,
                 Tensor, std::shared_ptr<const GraphDefinition>, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeDefinition {
  std::string name;                 ///< Its first output's, if it has none of its own.
  std::string type;                 ///< With its domain, unless that is the default one.
  std::string overload;             ///< Picks among the model's functions of that type.
  int64_t opset;                    ///< Of its domain.
  std::vector<std::string> inputs;  ///< A name is empty where an input or an output is left out.
  std::vector<std::string> outputs;
  Attributes attributes;

  std::string_view domain() const;
  /// The graphs among its attributes.
  std::vector<const GraphDefinition*> subgraphs() const;
  /// Its inputs, and the names that its subgraphs take from outside.
  std::vector<std::string> needs() const;
};

struct GraphDefinition {
  std::vector<PortDeclaration> inputs;
  std::vector<PortDeclaration> outputs;
  std::map<std::string, Tensor> initializers;
  std::vector<NodeDefinition> nodes;  ///< Each after those that it reads from.
  std::vector<std::string> captures;  ///< The names that it reads from the graphs around it.
};

struct FunctionDefinition {
  GraphDefinition body;
  Attributes defaults;
};

struct ModelDefinition {
  GraphDefinition graph;
  std::map<std::string, int64_t> opsets;
  std::map<std::pair<std::string, std::string>, FunctionDefinition> functions;  ///< By type and overload.
  ModelMetadata metadata;
  std::vector<std::filesystem::path> files;
  std::vector<MappedFile> mapped;       ///< Those that its tensors lie in.
  std::shared_ptr<const void> strings;  ///< See StringScope.

  /// The model's function that a node calls, if any.
  const FunctionDefinition* function_of(const NodeDefinition& node) const;
};

/// The vector in whichever of the attributes `stem`_int64s, _ints, _strings, _floats, _tensor and _as_tensor there is,
/// or in `stem` itself.
std::optional<Tensor> typed_list(const Attributes& attributes, std::string_view stem);

/// Sorts the nodes and fills in the captures. Throws a ModelError for a cycle, or a name that is defined twice.
void link_nodes(GraphDefinition& graph);

}  // namespace infer
