#include "importer/format/element_types.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "graph/error.hpp"

namespace infer {
namespace {

using enum DataType;
constexpr std::nullopt_t kUndefined = std::nullopt;
constexpr std::nullopt_t kComplex = std::nullopt;

// In the order of TensorProto.DataType.
constexpr auto kTypes = std::to_array<std::optional<DataType>>(
    {kUndefined, F32,      U8,   I8,       U16,        I16,    I32,        I64, String, Bool,   F16,    F64, U32, U64,
     kComplex,   kComplex, BF16, F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, U4,  I4,     F4E2M1, F8E8M0, U2,  I2});

}  // namespace

DataType element_type(int64_t onnx_number) {
  const auto type = onnx_number >= 0 && onnx_number < std::ssize(kTypes) ? kTypes.at(onnx_number) : std::nullopt;
  if (!type) throw ModelError("the element type {} is undefined, complex or unknown", onnx_number);
  return *type;
}

int onnx_number_of(DataType type) {
  return static_cast<int>(std::find(kTypes.begin(), kTypes.end(), type) - kTypes.begin());
}

}  // namespace infer
