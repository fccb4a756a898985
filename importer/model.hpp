#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/builder/builder.hpp"
#include "importer/staging.hpp"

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
  /// It holds any number of tensors. Each is a binding, or an output of the graph, under this one name.
  bool is_sequence = false;
  bool is_optional = false;  ///< It may hold nothing, and then has no binding, or no output in the graph.
  /// For an input that is a map. It is a sequence of two vectors: the keys, of this type, and then the values.
  std::optional<DataType> key_type;
  /// For an output that is a sequence of maps. It is one matrix, with a row for each map and a column for each key.
  std::optional<Tensor> map_keys;
};

/// What one run gives for an input.
struct InputBinding {
  std::string name;
  Extents shape;
  std::optional<DataType> type;  ///< The declared one, if not given.
  /// If there is one, it takes the input to what the model sees, which has the declared type.
  std::function<Value(Value)> prepare;
};

/// Sees each tensor of the model's main graph as it is defined, and may add nodes and outputs that follow from it.
using Observer = std::function<void(const std::string& name, Value)>;

constexpr int64_t kDefaultMostNodes = 250'000;

struct ImportRequest {
  /// Become the graph's inputs, in this order. Every plain input without a default is among them.
  std::vector<InputBinding> inputs;
  /// Any of the model's tensors, inner ones too; empty for its declared outputs.
  std::vector<std::string> outputs;
  /// Without it, a model whose shapes or branches depend on data is refused. With it, the graph keeps its dead nodes,
  /// so that every value stays where the staging saw it.
  Staging* staging = nullptr;
  /// For ImageDecoder: from the bytes of a file to u8 [height, width, RGB].
  HostStep decode_image;
  /// The most nodes that the model may have once its loops and functions are unrolled.
  int64_t most_nodes = kDefaultMostNodes;
  Observer observe;
  /// If there is one, it takes each output to what the run gives.
  std::function<Value(const std::string& name, Value)> conclude;
};

/// An operator that the model uses and we lack, or lack in the form in which these nodes use it.
struct UnsupportedOperator {
  std::string type;  ///< With its domain, unless that is the default one: "com.microsoft.Rfft".
  int64_t opset;
  std::vector<std::string> nodes;
  std::string reason;  ///< Empty where we lack the operator altogether.
};

/// The operators that models may use, sorted, named as in UnsupportedOperator.
std::vector<std::string> supported_operators();

/// What a file says about its model. A text that it leaves out is empty.
struct ModelMetadata {
  std::string producer;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  std::optional<int64_t> version;
  std::map<std::string, std::string> properties;
};

struct ModelDefinition;

/// An ONNX file. Failures are ModelErrors, except that a file that cannot be opened is a UsageError.
class Model {
 public:
  explicit Model(const std::filesystem::path& path);
  /// Copies the bytes of a file that holds its own weights.
  explicit Model(std::span<const std::byte> bytes);

  const ModelMetadata& metadata() const;
  /// Its own, and then those that hold its weights. None for a model from bytes.
  const std::vector<std::filesystem::path>& files() const;
  /// The size of all its graphs' initializers, if a float takes at most `float_bytes`.
  int64_t weight_bytes(int64_t float_bytes) const;
  /// Whether the main graph has an input, an initializer or a result of this name.
  bool has_tensor(const std::string& name) const;

  std::vector<PortDeclaration> inputs() const;
  std::vector<PortDeclaration> outputs() const;

  /// The version of each domain that the model imports. The default domain is "ai.onnx".
  std::map<std::string, int64_t> opsets() const;
  /// How many nodes have each operator, those in subgraphs and in the model's functions included.
  std::map<std::string, int64_t> operator_counts() const;
  std::vector<Origin> nodes() const;
  std::vector<UnsupportedOperator> unsupported() const;
  /// Throws the ModelError that lists every unsupported operator, if there is one.
  void require_support() const;
  /// What the model holds that is run on trust: opsets newer than we know, and attributes that mean nothing.
  std::vector<std::string> warnings() const;
  /// A hash of the main graph's operators, tensors' names and weights. Calibration tables store it, so it must not
  /// change.
  std::string fingerprint() const;

  /// The conditions of the main graph's If nodes that follow from this input's shape alone, when it has that shape.
  std::vector<bool> branches_for(const PortDeclaration& input, const Shape& shape) const;

  /// Where a rotary embedding has a second table of positions behind its first, in one tensor.
  std::optional<int64_t> length_of_first_rotary_table() const;

  /// The names of the main graph's nodes that lead to numbers which are rounded and then added up, as the durations of
  /// a speech synthesiser's sounds are.
  std::set<std::string> nodes_before_durations() const;

  /// The graph for these input shapes. If any operators are unsupported, the error lists them all.
  Graph import(const ImportRequest& request) const;

 private:
  std::shared_ptr<const ModelDefinition> definition_;
};

}  // namespace infer
