#include "importer/format/payloads.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx/onnx_pb.h>

namespace infer {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

constexpr int kShortestPayload = 4096;
/// As deep as protobuf itself goes.
constexpr int kDeepestMessage = 100;

std::string stripped(std::span<const uint8_t> message, const google::protobuf::Descriptor& type, const uint8_t* file,
                     int depth) {
  std::string kept;
  google::protobuf::io::CodedInputStream input(message.data(), static_cast<int>(message.size()));
  int copied = 0;
  while (depth < kDeepestMessage) {
    const int start = input.CurrentPosition();
    const uint32_t tag = input.ReadTag();
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (tag == 0 || !Wire::SkipField(&input, tag)) break;
      continue;
    }
    int size = 0;
    if (!input.ReadVarintSizeAsInt(&size) || !input.Skip(size)) break;
    const auto* field = size < kShortestPayload ? nullptr : type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || (field->message_type() == nullptr && field->name() != "raw_data")) continue;

    const std::span<const uint8_t> contents = message.subspan(input.CurrentPosition() - size, size);
    google::protobuf::UnknownFieldSet replacement;
    if (field->message_type() != nullptr) {
      replacement.AddLengthDelimited(field->number(), stripped(contents, *field->message_type(), file, depth + 1));
    } else {
      replacement.AddVarint(kPayloadOffsetField, contents.data() - file);
      replacement.AddVarint(kPayloadSizeField, size);
    }
    std::string text;
    replacement.SerializeToString(&text);
    kept.append(message.begin() + copied, message.begin() + start).append(text);
    copied = input.CurrentPosition();
  }
  return kept.append(message.begin() + copied, message.end());
}

}  // namespace

std::string without_payloads(std::span<const std::byte> model) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(model.data()), model.size());
  return stripped(bytes, *onnx::ModelProto::descriptor(), bytes.data(), 0);
}

}  // namespace infer
