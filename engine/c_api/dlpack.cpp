#include "engine/c_api/dlpack.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "graph/data/strings.hpp"

namespace infer {
namespace {

struct TypeCode {
  DataType type;
  int code;
};

constexpr std::array<TypeCode, 24> kTypeCodes{{{DataType::F32, kDLFloat},
                                               {DataType::F16, kDLFloat},
                                               {DataType::F64, kDLFloat},
                                               {DataType::I64, kDLInt},
                                               {DataType::I32, kDLInt},
                                               {DataType::I16, kDLInt},
                                               {DataType::I8, kDLInt},
                                               {DataType::I4, kDLInt},
                                               {DataType::I2, kDLInt},
                                               {DataType::U64, kDLUInt},
                                               {DataType::U32, kDLUInt},
                                               {DataType::U16, kDLUInt},
                                               {DataType::U8, kDLUInt},
                                               {DataType::U4, kDLUInt},
                                               {DataType::U2, kDLUInt},
                                               {DataType::Bool, INFER_BOOL},
                                               {DataType::BF16, kDLBfloat},
                                               {DataType::F8E4M3FN, INFER_FLOAT8_E4M3FN},
                                               {DataType::F8E4M3FNUZ, INFER_FLOAT8_E4M3FNUZ},
                                               {DataType::F8E5M2, INFER_FLOAT8_E5M2},
                                               {DataType::F8E5M2FNUZ, INFER_FLOAT8_E5M2FNUZ},
                                               {DataType::F8E8M0, INFER_FLOAT8_E8M0},
                                               {DataType::F4E2M1, INFER_FLOAT4_E2M1},
                                               {DataType::String, INFER_STRING}}};

int dlpack_bits(DataType type) { return type == DataType::String ? 8 * sizeof(infer_string) : bits_of(type); }

void require_host_memory(const DLTensor& tensor) {
  const DLDeviceType place = tensor.device.device_type;
  if (place == kDLCPU || place == kDLCUDAHost || place == kDLROCMHost) return;
  if (place == kDLCUDA || place == kDLCUDAManaged) {
    throw UsageError("it is in CUDA's memory, which OpenCL cannot read. Copy it to the host first");
  }
  throw UsageError("it has DLPack's device type {}, but must be in the host's memory, kDLCPU", static_cast<int>(place));
}

/// A tensor's elements as runs of equal length, each of which lies together.
struct Runs {
  Shape extents;
  Shape strides;  ///< In bytes.
  int64_t bytes;
};

Runs runs_of(const DLTensor& tensor, const Shape& shape, int64_t width) {
  if (tensor.strides == nullptr || element_count(shape) == 0) return {.bytes = element_count(shape) * width};
  Runs runs{.extents = shape, .bytes = width};
  for (size_t axis = 0; axis < shape.size(); ++axis) runs.strides.push_back(tensor.strides[axis] * width);
  while (!runs.extents.empty() && (runs.extents.back() == 1 || runs.strides.back() == runs.bytes)) {
    runs.bytes *= runs.extents.back();
    runs.extents.pop_back();
    runs.strides.pop_back();
  }
  return runs;
}

/// `kBytes` is the runs' length, where that is known, and else 0.
template <int64_t kBytes>
std::byte* gather_runs(const Runs& runs, size_t axis, const std::byte* from, std::byte* to) {
  const int64_t bytes = kBytes != 0 ? kBytes : runs.bytes;
  const int64_t extent = runs.extents[axis];
  const int64_t stride = runs.strides[axis];
  if (axis + 1 < runs.extents.size()) {
    for (int64_t at = 0; at < extent; ++at) to = gather_runs<kBytes>(runs, axis + 1, from + at * stride, to);
    return to;
  }
  for (int64_t at = 0; at < extent; ++at) std::memcpy(to + at * bytes, from + at * stride, bytes);
  return to + extent * bytes;
}

void gather(const Runs& runs, const std::byte* from, std::byte* to) {
  // A transposed image has runs of one element, for which a call would take ten times as long as the copy.
  switch (runs.bytes) {
    case 1: gather_runs<1>(runs, 0, from, to); break;
    case 2: gather_runs<2>(runs, 0, from, to); break;
    case 4: gather_runs<4>(runs, 0, from, to); break;
    default: gather_runs<0>(runs, 0, from, to);
  }
}

Tensor numbered_strings(const Shape& shape, const std::byte* elements) {
  return Tensor::generate(DataType::String, shape, [&](int64_t at) {
    infer_string text{};
    std::memcpy(&text, elements + at * sizeof text, sizeof text);
    if (text.data == nullptr && text.size != 0) throw UsageError("one of its strings is null");
    return number_of_string({text.data, text.size});
  });
}

}  // namespace

DLDataType dlpack_type(DataType type) {
  return {static_cast<uint8_t>(std::ranges::find(kTypeCodes, type, &TypeCode::type)->code),
          static_cast<uint8_t>(dlpack_bits(type)), 1};
}

DataType type_from_dlpack(DLDataType type) {
  for (const auto& [ours, code] : kTypeCodes) {
    if (type.code == code && type.bits == dlpack_bits(ours) && type.lanes == 1) return ours;
  }
  throw UsageError("no model takes DLPack's type with code {}, {} bits and {} lanes", type.code, type.bits, type.lanes);
}

Shape shape_from_dlpack(const int64_t* extents, int rank) {
  if (rank < 0 || (rank > 0 && extents == nullptr)) throw UsageError("a shape of rank {} has no extents", rank);
  Shape shape(extents, extents + rank);
  try {
    element_count(shape);
  } catch (const ModelError& error) {
    throw UsageError("{}", error.what());
  }
  return shape;
}

Tensor tensor_from_dlpack(const DLTensor& tensor, const Device& device) {
  require_host_memory(tensor);
  const DataType type = type_from_dlpack(tensor.dtype);
  Shape shape = shape_from_dlpack(tensor.shape, tensor.ndim);
  const int64_t width = ceil_div(tensor.dtype.bits, 8);
  const int64_t bytes = element_count(shape) * width;
  if (bytes == 0) return Tensor::from_bytes(type, std::move(shape), {});
  if (tensor.data == nullptr) throw UsageError("its data is null");

  const std::byte* elements = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset;
  std::shared_ptr<std::byte> gathered;
  if (const Runs runs = runs_of(tensor, shape, width); runs.bytes < bytes) {
    gathered = device.allocate_for_copies(bytes);
    gather(runs, elements, gathered.get());
    elements = gathered.get();
  }
  if (type == DataType::String) return numbered_strings(shape, elements);
  return {type, std::move(shape), {elements, static_cast<size_t>(bytes)}, gathered};
}

ExportedTensor::ExportedTensor(Tensor tensor)
    : tensor_(std::move(tensor)),
      shape_(tensor_.shape()),
      view_{.data = const_cast<std::byte*>(tensor_.bytes().data()),  // NOLINT(*-const-cast): none else has them.
            .device = {kDLCPU, 0},
            .ndim = static_cast<int>(shape_.size()),
            .dtype = dlpack_type(tensor_.type()),
            .shape = shape_.data()} {
  if (tensor_.type() != DataType::String) return;
  texts_ = strings_of(tensor_);
  for (const std::string& text : texts_) strings_.push_back({text.data(), text.size()});
  view_.data = strings_.data();
}

}  // namespace infer
