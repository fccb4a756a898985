#pragma once

#include <memory>
#include <optional>

#include "graph/data/tensor.hpp"
#include "importer/format/external_data.hpp"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace infer {

/// Turns messages into tensors, which borrow their bytes where they can. Failures are ModelErrors.
class TensorDecoder {
 public:
  /// `owner` keeps the messages alive.
  /// `file` has the elements that `without_payloads` left out.
  TensorDecoder(std::shared_ptr<const void> owner, std::optional<ExternalData> external, SharedBytes file = {})
      : owner_(std::move(owner)), external_(std::move(external)), file_(std::move(file)) {}

  std::vector<MappedFile> external_files() const { return external_ ? external_->files() : std::vector<MappedFile>(); }

  Tensor decode(const onnx::TensorProto& message);
  Tensor decode(const onnx::SparseTensorProto& message);

 private:
  std::optional<SharedBytes> payload_of(const onnx::TensorProto& message) const;
  /// The elements as raw_data would hold them, wherever the message keeps them.
  SharedBytes packed_bytes(const onnx::TensorProto& message, DataType type, int64_t size);
  SharedBytes external_bytes(const onnx::TensorProto& message, int64_t size);

  std::shared_ptr<const void> owner_;
  std::optional<ExternalData> external_;
  SharedBytes file_;
  int64_t sparse_bytes_ = 0;  ///< Of all that it has made dense.
};

void encode_tensor(const Tensor& tensor, onnx::TensorProto& message);

}  // namespace infer
