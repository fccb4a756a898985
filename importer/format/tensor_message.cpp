#include "importer/format/tensor_message.hpp"

#include <onnx/onnx_pb.h>

#include <bit>
#include <charconv>

#include "graph/data/strings.hpp"
#include "graph/error.hpp"
#include "importer/format/element_types.hpp"
#include "importer/format/payloads.hpp"

namespace infer {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors borrow ONNX's little-endian bytes");

/// A sparse tensor is made dense, so a small file could otherwise ask for any amount of memory.
constexpr int64_t kMostSparseBytes = int64_t{1} << 31;

/// The low `width` bytes of each number in a repeated field.
template <class Number>
SharedBytes low_bytes(const google::protobuf::RepeatedField<Number>& field, size_t width,
                      const std::shared_ptr<const void>& owner) {
  const auto all = std::as_bytes(std::span(field.data(), field.size()));
  if (width == sizeof(Number)) return {all, owner};
  const auto kept = std::make_shared<std::vector<std::byte>>(field.size() * width);
  for (size_t at = 0; at < kept->size(); ++at) (*kept)[at] = all[at / width * sizeof(Number) + at % width];
  return {*kept, kept};
}

/// Gives each element of a type narrower than a byte its own.
Tensor unpack(DataType type, const Shape& shape, std::span<const std::byte> bytes) {
  const int bits = bits_of(type);
  return Tensor::generate(type, shape, [&](int64_t at) {
    const std::byte code = bytes[at * bits / 8] >> (at * bits % 8);
    return load_element(type, &code);
  });
}

std::string pack(const Tensor& tensor) {
  const int bits = bits_of(tensor.type());
  std::string packed(ceil_div(tensor.size() * bits, 8), 0);
  for (int64_t at = 0; const std::byte element : tensor.bytes()) {
    const int code = std::to_integer<int>(element) & ((1 << bits) - 1);
    packed[at / 8] = static_cast<char>(packed[at / 8] | code << (at % 8));
    at += bits;
  }
  return packed;
}

}  // namespace

SharedBytes TensorDecoder::external_bytes(const onnx::TensorProto& message, int64_t size) {
  if (!external_) throw ModelError("its data is in another file, so the model must be opened by its path");
  std::string location;
  int64_t offset = 0;
  int64_t length = size;
  for (const auto& entry : message.external_data()) {
    const std::string& text = entry.value();
    if (entry.key() == "location") location = text;
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), entry.key() == "offset" ? offset : length);
    if (error != std::errc{} || *end != 0) throw ModelError("its {} \"{}\" is no number", entry.key(), text);
  }
  if (length != size) throw ModelError("it needs {} bytes, but its external data has the length {}", size, length);
  return external_->read(location, offset, size);
}

std::optional<SharedBytes> TensorDecoder::payload_of(const onnx::TensorProto& message) const {
  std::map<int, uint64_t> numbers;
  for (int which = 0; which < message.unknown_fields().field_count(); ++which) {
    const google::protobuf::UnknownField& field = message.unknown_fields().field(which);
    if (field.type() == google::protobuf::UnknownField::TYPE_VARINT) numbers[field.number()] = field.varint();
  }
  const uint64_t offset = numbers[kPayloadOffsetField];
  const uint64_t size = numbers[kPayloadSizeField];
  if (size == 0 || size > file_.bytes.size() || offset > file_.bytes.size() - size) return std::nullopt;
  return SharedBytes{file_.bytes.subspan(offset, size), file_.owner};
}

SharedBytes TensorDecoder::packed_bytes(const onnx::TensorProto& message, DataType type, int64_t size) {
  if (message.data_location() == onnx::TensorProto::EXTERNAL) return external_bytes(message, size);
  if (!message.raw_data().empty()) return {std::as_bytes(std::span(message.raw_data())), owner_};
  if (const std::optional<SharedBytes> payload = payload_of(message)) return *payload;
  switch (type) {
    case DataType::F32: return low_bytes(message.float_data(), size_of(type), owner_);
    case DataType::F64: return low_bytes(message.double_data(), size_of(type), owner_);
    case DataType::I64: return low_bytes(message.int64_data(), size_of(type), owner_);
    case DataType::U32:
    case DataType::U64: return low_bytes(message.uint64_data(), size_of(type), owner_);
    default: return low_bytes(message.int32_data(), size_of(type), owner_);
  }
}

Tensor TensorDecoder::decode(const onnx::TensorProto& message) {
  try {
    const DataType type = element_type(message.data_type());
    const Shape shape(message.dims().begin(), message.dims().end());
    if (type == DataType::String)
      return string_tensor(shape, {message.string_data().begin(), message.string_data().end()});
    const int64_t size = ceil_div(element_count(shape) * bits_of(type), 8);
    const auto [bytes, owner] = packed_bytes(message, type, size);
    if (std::ssize(bytes) != size) {
      throw ModelError("it holds {} bytes, but {} {} needs {}", bytes.size(), name_of(type), to_string(shape), size);
    }
    return bits_of(type) < 8 ? unpack(type, shape, bytes) : Tensor(type, shape, bytes, owner);
  } catch (const ModelError& error) {
    throw ModelError("tensor \"{}\": {}", message.name(), error.what());
  }
}

Tensor TensorDecoder::decode(const onnx::SparseTensorProto& message) {
  const Tensor values = decode(message.values());
  const Tensor indices = decode(message.indices());
  const Shape shape(message.dims().begin(), message.dims().end());
  const int64_t width = size_of(values.type());
  // Each value has either its offset, or its coordinates.
  const Shape extents = indices.shape().size() == 1 ? Shape{element_count(shape)} : shape;
  const auto invalid = [&](const char* cause) {
    return ModelError("sparse tensor \"{}\": {}", message.values().name(), cause);
  };
  if (indices.size() != values.size() * std::ssize(extents)) throw invalid("the indices do not match the values");
  sparse_bytes_ += element_count(shape) * width;
  if (sparse_bytes_ > kMostSparseBytes) throw invalid("the sparse tensors would take more than 2 GiB");

  std::vector<std::byte> dense(element_count(shape) * width);
  for (int64_t which = 0, next = 0; which < values.size(); ++which) {
    int64_t offset = 0;
    for (const int64_t extent : extents) {
      const int64_t index = to_integer(indices.at(next++));
      if (index < 0 || index >= extent) throw invalid("an index lies outside its shape");
      offset = offset * extent + index;
    }
    store_element(values.type(), &dense[offset * width], values.at(which));
  }
  return Tensor::from_bytes(values.type(), shape, std::move(dense));
}

void encode_tensor(const Tensor& tensor, onnx::TensorProto& message) {
  message.set_data_type(onnx_number_of(tensor.type()));
  message.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  if (tensor.type() == DataType::String) {
    for (const std::string& text : strings_of(tensor)) message.add_string_data(text);
  } else if (bits_of(tensor.type()) < 8) {
    message.set_raw_data(pack(tensor));
  } else {
    message.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
  }
}

}  // namespace infer
