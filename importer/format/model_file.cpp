#include "importer/format/model_file.hpp"

#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

#include <array>
#include <fstream>
#include <limits>

#include "graph/data/strings.hpp"
#include "graph/error.hpp"
#include "importer/format/element_types.hpp"
#include "importer/format/payloads.hpp"
#include "importer/format/tensor_message.hpp"

namespace infer {
namespace {

using Opsets = std::map<std::string, int64_t>;

constexpr std::string_view kDefaultDomain = "ai.onnx";

constexpr size_t kHeadBytes = 64;
constexpr size_t kLargestMessage = std::numeric_limits<int>::max();
/// A smaller one is read in a moment, and its file may then be overwritten.
constexpr size_t kSmallestMappedModel = 32 << 20;

// The numbers of fields that are newer than some of the ONNX libraries that we build with.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

/// The contents of a string or message field, whether or not the library knows it.
std::vector<std::string> newer_field(const google::protobuf::Message& message, int number) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<std::string> contents;
  if (const auto* field = message.GetDescriptor()->FindFieldByNumber(number)) {
    if (!field->is_repeated()) return {reflection.GetString(message, field)};
    for (int which = 0; which < reflection.FieldSize(message, field); ++which) {
      contents.push_back(reflection.GetRepeatedMessage(message, field, which).SerializeAsString());
    }
  }
  const google::protobuf::UnknownFieldSet& unknown = reflection.GetUnknownFields(message);
  for (int which = 0; which < unknown.field_count(); ++which) {
    const google::protobuf::UnknownField& field = unknown.field(which);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      contents.emplace_back(field.length_delimited());
    }
  }
  return contents;
}

std::string overload_of(const google::protobuf::Message& message, int number) {
  const std::vector<std::string> contents = newer_field(message, number);
  return contents.empty() ? "" : contents.back();
}

std::string domain_name(const std::string& domain) { return domain.empty() ? std::string(kDefaultDomain) : domain; }

std::string qualified(const std::string& domain, const std::string& type) {
  return domain_name(domain) == kDefaultDomain ? type : domain + "." + type;
}

Opsets with_imports(Opsets opsets, const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  for (const onnx::OperatorSetIdProto& opset : imports) opsets[domain_name(opset.domain())] = opset.version();
  return opsets;
}

PortDeclaration decode_port(const onnx::ValueInfoProto& message) {
  // Results need not declare a type.
  PortDeclaration port{.name = message.name(), .type = DataType::F32};
  const onnx::TypeProto* type = &message.type();
  port.is_optional = type->has_optional_type();
  if (port.is_optional) type = &type->optional_type().elem_type();
  port.is_sequence = type->has_sequence_type();
  if (port.is_sequence) type = &type->sequence_type().elem_type();
  const bool is_map = type->has_map_type();
  if (is_map) {
    // A sequence of maps is one matrix, and a single map is two vectors.
    port.is_sequence = !port.is_sequence;
    if (port.is_sequence) port.key_type = element_type(type->map_type().key_type());
    type = &type->map_type().value_type();
  }
  const onnx::TypeProto::Tensor& tensor = type->tensor_type();
  if (tensor.elem_type() != onnx::TensorProto::UNDEFINED) port.type = element_type(tensor.elem_type());
  if (tensor.has_shape() && !is_map) {
    std::vector<Dimension>& shape = port.shape.emplace();
    for (const auto& dimension : tensor.shape().dim()) {
      shape.push_back({.name = dimension.dim_param()});
      // Some exporters write -1 for an open extent.
      if (dimension.has_dim_value() && dimension.dim_value() >= 0) shape.back().extent = dimension.dim_value();
    }
  }
  return port;
}

class GraphDecoder {
 public:
  GraphDecoder(TensorDecoder& tensors, Opsets opsets) : tensors_(tensors), opsets_(std::move(opsets)) {}

  GraphDefinition decode(const onnx::GraphProto& message) {
    GraphDefinition graph;
    const auto initialize = [&](const std::string& name, const auto& tensor) {
      if (!graph.initializers.emplace(name, tensors_.decode(tensor)).second) {
        throw ModelError("two initializers are named \"{}\"", name);
      }
    };
    for (const auto& tensor : message.initializer()) initialize(tensor.name(), tensor);
    for (const auto& tensor : message.sparse_initializer()) initialize(tensor.values().name(), tensor);
    for (const auto& input : message.input()) {
      graph.inputs.push_back(decode_port(input));
      graph.inputs.back().has_default = graph.initializers.contains(input.name());
    }
    for (const auto& output : message.output()) graph.outputs.push_back(decode_port(output));
    add_nodes(graph, message.node());
    return graph;
  }

  FunctionDefinition decode(const onnx::FunctionProto& message) {
    FunctionDefinition function;
    for (const std::string& name : message.input()) function.body.inputs.push_back({.name = name});
    for (const std::string& name : message.output()) function.body.outputs.push_back({.name = name});
    add_nodes(function.body, message.node());
    for (const std::string& bytes : newer_field(message, kFunctionDefaults)) {
      const auto attribute = std::make_shared<onnx::AttributeProto>();
      if (!attribute->ParseFromString(bytes)) throw ModelError("the function \"{}\" is damaged", message.name());
      TensorDecoder tensors(attribute, std::nullopt);
      GraphDecoder(tensors, opsets_).add_attribute(function.defaults, *attribute);
    }
    return function;
  }

 private:
  void add_nodes(GraphDefinition& graph, const google::protobuf::RepeatedPtrField<onnx::NodeProto>& messages) {
    for (const onnx::NodeProto& message : messages) {
      NodeDefinition node{
          .name = message.name().empty() && message.output_size() > 0 ? message.output(0) : message.name(),
          .type = qualified(message.domain(), message.op_type()),
          .overload = overload_of(message, kNodeOverload),
          .opset = opsets_[domain_name(message.domain())],
          .inputs = {message.input().begin(), message.input().end()},
          .outputs = {message.output().begin(), message.output().end()}};
      for (const onnx::AttributeProto& attribute : message.attribute()) add_attribute(node.attributes, attribute);
      graph.nodes.push_back(std::move(node));
    }
    link_nodes(graph);
  }

  /// Leaves out the kinds that no operator of ours reads.
  void add_attribute(Attributes& attributes, const onnx::AttributeProto& message) {
    const auto add = [&](Attribute attribute) { attributes.insert_or_assign(message.name(), std::move(attribute)); };
    if (!message.ref_attr_name().empty()) return add(AttributeReference{message.ref_attr_name()});
    using Kind = onnx::AttributeProto;
    switch (message.type()) {
      case Kind::INT: return add(message.i());
      case Kind::FLOAT: return add(double{message.f()});
      case Kind::STRING: return add(message.s());
      case Kind::INTS: return add(std::vector<int64_t>(message.ints().begin(), message.ints().end()));
      case Kind::FLOATS: return add(std::vector<double>(message.floats().begin(), message.floats().end()));
      case Kind::STRINGS: return add(std::vector<std::string>(message.strings().begin(), message.strings().end()));
      case Kind::TENSOR: return add(tensors_.decode(message.t()));
      case Kind::SPARSE_TENSOR: return add(tensors_.decode(message.sparse_tensor()));
      case Kind::GRAPH: return add(std::make_shared<const GraphDefinition>(decode(message.g())));
      case Kind::UNDEFINED: throw ModelError("the attribute \"{}\" has no type", message.name());
      default: return;
    }
  }

  TensorDecoder& tensors_;
  Opsets opsets_;
};

/// What a file that does not parse may be instead, going by its first bytes.
std::string_view diagnose(std::string_view head) {
  const size_t first_word = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  if (head.empty()) return "it is empty";
  if (head.starts_with("version https://git-lfs"))
    return "it is a Git LFS pointer. Fetch the model with `git lfs pull`";
  if (first_word != std::string_view::npos && head[first_word] == '<')
    return "it is a web page. Download the raw file instead";
  if (head.starts_with("PK"))
    return "it is a zip archive, perhaps a PyTorch checkpoint. Unpack it, or export it to ONNX";
  if (head.starts_with("\x1F\x8B")) return "it is compressed with gzip. Unpack it first";
  return "it is cut short, damaged or of another format";
}

std::string head_of(std::istream& file) {
  std::array<char, kHeadBytes> buffer{};
  file.clear();
  file.seekg(0).read(buffer.data(), buffer.size());
  return {buffer.data(), static_cast<size_t>(file.gcount())};
}

bool is_whole(const onnx::ModelProto& message) { return message.has_graph() && !message.opset_import().empty(); }

ModelMetadata decode_metadata(const onnx::ModelProto& message) {
  ModelMetadata metadata{.producer = message.producer_name(),
                         .domain = message.domain(),
                         .description = message.doc_string(),
                         .graph_name = message.graph().name(),
                         .graph_description = message.graph().doc_string()};
  if (message.has_model_version()) metadata.version = message.model_version();
  for (const auto& entry : message.metadata_props()) metadata.properties[entry.key()] = entry.value();
  return metadata;
}

ModelDefinition decode_model(const onnx::ModelProto& message, TensorDecoder& tensors) {
  ModelDefinition model{.opsets = with_imports({}, message.opset_import()),
                        .metadata = decode_metadata(message),
                        .strings = StringScope::keep()};
  model.graph = GraphDecoder(tensors, model.opsets).decode(message.graph());
  for (const onnx::FunctionProto& function : message.functions()) {
    model.functions[{qualified(function.domain(), function.name()), overload_of(function, kFunctionOverload)}] =
        GraphDecoder(tensors, with_imports(model.opsets, function.opset_import())).decode(function);
  }
  return model;
}

}  // namespace

ModelDefinition read_model_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw UsageError("cannot open {}: {}", path.string(), std::generic_category().message(errno));
  if (std::filesystem::is_directory(path)) throw UsageError("{} is a folder, not a model", path.string());
  const uintmax_t size = std::filesystem::is_regular_file(path) ? std::filesystem::file_size(path) : 0;
  std::optional<MappedFile> mapped;
  if (size >= kSmallestMappedModel && size <= kLargestMessage) mapped.emplace(path);

  const auto message = std::make_shared<onnx::ModelProto>();
  const bool is_parsed =
      mapped ? message->ParseFromString(without_payloads(mapped->contents().bytes)) : message->ParseFromIstream(&file);
  if (!is_parsed || !is_whole(*message)) {
    throw ModelError("{} is not an ONNX model: {}", path.string(), diagnose(head_of(file)));
  }
  TensorDecoder tensors(message, ExternalData(path), mapped ? mapped->contents() : SharedBytes{});
  ModelDefinition model = decode_model(*message, tensors);
  model.mapped = tensors.external_files();
  model.files = {path};
  for (const MappedFile& data : model.mapped) model.files.push_back(data.path());
  if (mapped) model.mapped.push_back(*mapped);
  return model;
}

ModelDefinition read_model_bytes(std::span<const std::byte> bytes) {
  const auto message = std::make_shared<onnx::ModelProto>();
  if (bytes.size() > kLargestMessage || !message->ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !is_whole(*message)) {
    const std::string_view head(reinterpret_cast<const char*>(bytes.data()), std::min(bytes.size(), kHeadBytes));
    throw ModelError("what was given as bytes is not an ONNX model: {}", diagnose(head));
  }
  TensorDecoder tensors(message, std::nullopt);
  return decode_model(*message, tensors);
}

}  // namespace infer
