#include "importer/tensor_proto.hpp"

#include <onnx/onnx-data_pb.h>

#include <utility>

#include "graph/error.hpp"
#include "importer/format/tensor_message.hpp"

namespace infer {
namespace {

template <class Message>
std::shared_ptr<const Message> parse(std::span<const std::byte> bytes) {
  const auto message = std::make_shared<Message>();
  if (!std::in_range<int>(bytes.size()) || !message->ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw UsageError("it is not an {}, or is cut short", message->GetTypeName());
  }
  return message;
}

Tensor decode(const onnx::TensorProto& message, const std::shared_ptr<const void>& owner) {
  try {
    return TensorDecoder(owner, std::nullopt).decode(message);
  } catch (const ModelError& error) {
    throw UsageError("{}", error.what());
  }
}

std::vector<Tensor> decode(const onnx::SequenceProto& message, const std::shared_ptr<const void>& owner) {
  std::vector<Tensor> tensors;
  for (const onnx::TensorProto& tensor : message.tensor_values()) tensors.push_back(decode(tensor, owner));
  return tensors;
}

onnx::SequenceProto encode_sequence(std::span<const Tensor> tensors, const std::string& name) {
  onnx::SequenceProto message;
  message.set_name(name);
  message.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Tensor& tensor : tensors) encode_tensor(tensor, *message.add_tensor_values());
  return message;
}

}  // namespace

Tensor read_tensor_proto(std::span<const std::byte> bytes) {
  const auto message = parse<onnx::TensorProto>(bytes);
  return decode(*message, message);
}

std::string write_tensor_proto(const Tensor& tensor, std::string_view name) {
  onnx::TensorProto message;
  message.set_name(std::string(name));
  encode_tensor(tensor, message);
  return message.SerializeAsString();
}

std::vector<Tensor> read_port_proto(std::span<const std::byte> bytes, const PortDeclaration& port) {
  if (port.is_optional) {
    const auto message = parse<onnx::OptionalProto>(bytes);
    if (message->has_tensor_value()) return {decode(message->tensor_value(), message)};
    return decode(message->sequence_value(), message);
  }
  if (!port.is_sequence) return {read_tensor_proto(bytes)};
  const auto message = parse<onnx::SequenceProto>(bytes);
  return decode(*message, message);
}

std::string write_port_proto(std::span<const Tensor> tensors, const PortDeclaration& port) {
  if (!port.is_optional) {
    return port.is_sequence ? encode_sequence(tensors, port.name).SerializeAsString()
                            : write_tensor_proto(tensors.front(), port.name);
  }
  onnx::OptionalProto message;
  message.set_name(port.name);
  message.set_elem_type(port.is_sequence ? onnx::OptionalProto::SEQUENCE : onnx::OptionalProto::TENSOR);
  if (!tensors.empty() && port.is_sequence) *message.mutable_sequence_value() = encode_sequence(tensors, "");
  if (!tensors.empty() && !port.is_sequence) encode_tensor(tensors.front(), *message.mutable_tensor_value());
  return message.SerializeAsString();
}

}  // namespace infer
