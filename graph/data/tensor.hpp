#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "graph/data/data_type.hpp"
#include "graph/data/shape.hpp"

namespace infer {

/// An immutable array on the host, in row order. Copies share their bytes.
class Tensor {
 public:
  /// Borrows `bytes`, which `owner` keeps alive: a parsed message or a mapped file, say.
  /// Throws a ModelError unless they are exactly as many as the type and shape need.
  Tensor(DataType type, Shape shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  static Tensor from_bytes(DataType type, Shape shape, std::vector<std::byte> bytes);
  /// Calls `element` for each offset in order, and converts what it returns to `type`.
  static Tensor generate(DataType type, Shape shape, const std::function<Scalar(int64_t)>& element);
  static Tensor scalar(DataType type, Scalar value);
  static Tensor of_floats(Shape shape, const std::vector<float>& values);
  static Tensor of_integers(Shape shape, const std::vector<int64_t>& values);

  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return std::ssize(bytes_) / size_of(type_); }
  std::span<const std::byte> bytes() const { return bytes_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  Scalar at(int64_t offset) const;
  std::vector<double> doubles() const;
  std::vector<int64_t> integers() const;

  Tensor reshaped(Shape shape) const;
  Tensor converted(DataType type) const;

  /// The same type, shape and bits.
  bool operator==(const Tensor& other) const;

 private:
  DataType type_;
  Shape shape_;
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
};

}  // namespace infer
