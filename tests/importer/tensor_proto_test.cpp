#include "importer/tensor_proto.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "graph/data/float_format.hpp"
#include "graph/data/strings.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

std::span<const std::byte> bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

std::vector<DataType> numeric_types() {
  std::vector<DataType> types;
  for (int type = 0; type < static_cast<int>(DataType::String); ++type) types.push_back(static_cast<DataType>(type));
  return types;
}

TEST(TensorProto, KeepsEveryType) {
  for (const DataType type : numeric_types()) {
    const Tensor tensor = Tensor::generate(type, {1, 7}, [](int64_t at) { return at - 3; });
    EXPECT_EQ(read_tensor_proto(bytes_of(write_tensor_proto(tensor, "x"))), tensor) << name_of(type);
  }
  const Tensor texts = string_tensor({3}, {"", "one", std::string("a\0b", 3)});
  EXPECT_EQ(read_tensor_proto(bytes_of(write_tensor_proto(texts, "x"))), texts);
}

TEST(TensorProto, KeepsSequencesAndOptionals) {
  const std::vector tensors{Tensor::of_floats({2}, {1, 2}), Tensor::of_floats({1}, {3})};
  const auto expect_kept = [&](const PortDeclaration& port, ptrdiff_t count) {
    const std::vector<Tensor> given(tensors.begin(), tensors.begin() + count);
    EXPECT_EQ(read_port_proto(bytes_of(write_port_proto(given, port)), port), given);
  };
  for (const int count : {0, 1}) {
    expect_kept({.is_sequence = true}, 2 * count);
    expect_kept({.is_optional = true}, count);
    expect_kept({.is_sequence = true, .is_optional = true}, 2 * count);
  }
}

TEST(TensorProto, RefusesOtherBytes) {
  const std::string whole = write_tensor_proto(Tensor::of_floats({2}, {1, 2}), "x");
  EXPECT_THROW(read_tensor_proto(bytes_of(whole.substr(0, whole.size() - 1))), UsageError);
  EXPECT_THROW(read_tensor_proto({}), UsageError);
}

TEST(FloatFormat, RoundsToTheNearestCodeAndTiesToEven) {
  for (const DataType type : numeric_types()) {
    const std::optional<FloatFormat> format = float_format(type);
    for (int64_t code = 0; format && format->mantissa_bits > 0 && code < format->greatest_code(); ++code) {
      const double middle = (format->decode(code) + format->decode(code + 1)) / 2;
      ASSERT_EQ(format->encode(format->decode(code)), code) << name_of(type);
      ASSERT_EQ(format->encode(std::nextafter(middle, 0)), code) << name_of(type);
      ASSERT_EQ(format->encode(middle), code + code % 2) << name_of(type);
    }
  }
}

}  // namespace
}  // namespace infer
