#pragma once

#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "gpu_backend/device.hpp"
#include "graph/data/tensor.hpp"

namespace infer {

struct Placement;

/// An array on the device, in row order. Copies share its memory, which lasts as long as any of them.
struct DeviceTensor {
  DataType type;
  Shape shape;
  std::shared_ptr<const Placement> placement;

  int64_t bytes() const { return element_count(shape) * size_of(type); }
};

using AnyTensor = std::variant<Tensor, DeviceTensor>;

DataType type_of(const AnyTensor& tensor);
const Shape& shape_of(const AnyTensor& tensor);

// These wait for their copies.
Tensor to_host(const AnyTensor& tensor);
DeviceTensor to_device(const Device& device, const AnyTensor& tensor);

/// Tensors that inferences read where they lie, without a copy, and that may be changed between inferences.
/// A run context is made for them, so they should serve many.
std::vector<DeviceTensor> resident_zeros(const Device& device, const std::vector<std::pair<DataType, Shape>>& kinds);

/// Tensors of one type and shape, joined along their first axis as they come. They stay on the side where they are.
class JoinedTensor {
 public:
  void append(const AnyTensor& part);
  /// Needs at least one part.
  AnyTensor finish() &&;

 private:
  DataType type_{};
  Shape shape_;
  int64_t bytes_ = 0;
  std::vector<std::byte> on_host_;
  std::shared_ptr<const Placement> on_device_;
  int64_t room_ = 0;
};

}  // namespace infer
