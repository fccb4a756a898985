#include "importer/tensor_proto.hpp"

#include <onnx/onnx-data_pb.h>

#include <algorithm>
#include <utility>

#include "graph/data/strings.hpp"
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

/// The keys, and then the values.
std::vector<Tensor> decode(const onnx::MapProto& message, const std::shared_ptr<const void>& owner) {
  const std::vector<Tensor> values = decode(message.values(), owner);
  const Shape shape{std::ssize(values)};
  if (message.keys_size() + message.string_keys_size() != shape[0] ||
      std::ranges::any_of(values, [](const Tensor& value) { return value.size() != 1; })) {
    throw UsageError("a map needs one element for each key");
  }
  return {message.key_type() == onnx::TensorProto::STRING
              ? string_tensor(shape, {message.string_keys().begin(), message.string_keys().end()})
              : Tensor::of_integers(shape, {message.keys().begin(), message.keys().end()}),
          Tensor::generate(values.empty() ? DataType::F32 : values[0].type(), shape,
                           [&](int64_t at) { return values[at].at(0); })};
}

/// A row for each map, and a column for each of `keys`.
Tensor decode_rows(const onnx::SequenceProto& message, const Tensor& keys, const std::shared_ptr<const void>& owner) {
  std::vector<float> cells;
  for (const onnx::MapProto& row : message.map_values()) {
    const std::vector<Tensor> pairs = decode(row, owner);
    const std::vector<int64_t> own = pairs[0].integers();
    for (const int64_t key : keys.integers()) {
      const auto found = std::ranges::find(own, key);
      if (found == own.end()) throw UsageError("a map lacks one of the model's keys");
      cells.push_back(static_cast<float>(to_double(pairs[1].at(found - own.begin()))));
    }
  }
  return Tensor::of_floats({message.map_values_size(), keys.size()}, cells);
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
  if (port.key_type) {
    const auto message = parse<onnx::MapProto>(bytes);
    return decode(*message, message);
  }
  // Maps that we wrote ourselves are one tensor already.
  if (const auto message = port.map_keys ? parse<onnx::SequenceProto>(bytes) : nullptr;
      message != nullptr && message->elem_type() == onnx::SequenceProto::MAP) {
    return {decode_rows(*message, *port.map_keys, message)};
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
