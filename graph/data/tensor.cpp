#include "graph/data/tensor.hpp"

#include <algorithm>
#include <utility>

#include "graph/error.hpp"

namespace infer {

Tensor::Tensor(DataType type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : type_(type), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
  const int64_t needed = element_count(shape_) * size_of(type);
  if (std::ssize(bytes) != needed) {
    throw ModelError("a tensor ({}, {}) needs {} bytes, but holds {}", name_of(type), to_string(shape_), needed,
                     bytes.size());
  }
}

Tensor Tensor::from_bytes(DataType type, Shape shape, std::vector<std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {type, std::move(shape), *owner, owner};
}

Tensor Tensor::generate(DataType type, Shape shape, const std::function<Scalar(int64_t)>& element) {
  const int64_t count = element_count(shape);
  const int64_t width = size_of(type);
  std::vector<std::byte> bytes(count * width);
  for (int64_t offset = 0; offset < count; ++offset) store_element(type, &bytes[offset * width], element(offset));
  return from_bytes(type, std::move(shape), std::move(bytes));
}

Tensor Tensor::scalar(DataType type, Scalar value) {
  return generate(type, {}, [&](int64_t) { return value; });
}

Tensor Tensor::of_floats(Shape shape, const std::vector<float>& values) {
  const auto owner = std::make_shared<const std::vector<float>>(values);
  return {DataType::F32, std::move(shape), std::as_bytes(std::span(*owner)), owner};
}

Tensor Tensor::of_integers(Shape shape, const std::vector<int64_t>& values) {
  const auto owner = std::make_shared<const std::vector<int64_t>>(values);
  return {DataType::I64, std::move(shape), std::as_bytes(std::span(*owner)), owner};
}

Scalar Tensor::at(int64_t offset) const { return load_element(type_, &bytes_[offset * size_of(type_)]); }

std::vector<double> Tensor::doubles() const {
  std::vector<double> values(size());
  for (int64_t offset = 0; double& value : values) value = to_double(at(offset++));
  return values;
}

std::vector<int64_t> Tensor::integers() const {
  std::vector<int64_t> values(size());
  for (int64_t offset = 0; int64_t& value : values) value = to_integer(at(offset++));
  return values;
}

Tensor Tensor::reshaped(Shape shape) const { return {type_, std::move(shape), bytes_, owner_}; }

Tensor Tensor::converted(DataType type) const {
  return type == type_ ? *this : generate(type, shape_, [&](int64_t offset) { return at(offset); });
}

bool Tensor::operator==(const Tensor& other) const {
  return type_ == other.type_ && shape_ == other.shape_ && std::ranges::equal(bytes_, other.bytes_);
}

}  // namespace infer
