#pragma once

#include <infer/infer.h>

#include <memory>
#include <string_view>

#include "gpu_backend/device.hpp"
#include "graph/data/tensor.hpp"

// Between DLPack's tensors and ours. Failures are UsageErrors.

namespace infer {

DLDataType dlpack_type(DataType type);
DataType type_from_dlpack(DLDataType type);
Shape shape_from_dlpack(const int64_t* extents, int rank);

/// Borrows the elements if they are numbers in row order. Others are gathered where `device` reads fastest.
Tensor tensor_from_dlpack(const DLTensor& tensor, const Device& device);

/// A tensor as DLPack describes it. Its strings are copies, so it needs no StringScope.
class ExportedTensor {
 public:
  /// The tensor must be the only one with its bytes, since the receiver may write to them.
  explicit ExportedTensor(Tensor tensor);
  ExportedTensor(const ExportedTensor&) = delete;
  ExportedTensor& operator=(const ExportedTensor&) = delete;

  const DLTensor& view() const { return view_; }

 private:
  Tensor tensor_;
  Shape shape_;
  std::vector<std::string> texts_;
  std::vector<infer_string> strings_;
  DLTensor view_;
};

}  // namespace infer
