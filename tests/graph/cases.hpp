#pragma once

#include <random>
#include <vector>

#include "graph/analysis/evaluator.hpp"
#include "graph/builder/builder.hpp"

// What the graph's tests make their cases from.

namespace infer {

using Position = std::vector<int64_t>;

/// The same numbers for a seed with every standard library.
class Random {
 public:
  explicit Random(int seed) : engine_(seed) {}

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  int below(int count) { return static_cast<int>(between(0, count - 1)); }

  std::vector<int64_t> list(int64_t length, int64_t low, int64_t high) {
    std::vector<int64_t> entries(length);
    for (int64_t& entry : entries) entry = between(low, high);
    return entries;
  }

  std::vector<int> permutation(int length) {
    std::vector<int> order;
    for (int entry = 0; entry < length; ++entry) order.insert(order.begin() + below(entry + 1), entry);
    return order;
  }

  /// Small whole numbers, so that sums are exact in any order.
  Tensor tensor(const Shape& shape) {
    return Tensor::generate(DataType::F32, shape, [&](int64_t) { return between(-9, 9); });
  }

 private:
  std::mt19937_64 engine_;
};

/// In row order.
inline std::vector<Position> positions_of(const Shape& shape) {
  std::vector<Position> positions;
  Position position(shape.size());
  for (bool more = element_count(shape) > 0; more; more = next_position(position, shape)) positions.push_back(position);
  return positions;
}

inline Position evaluate(const Coordinates& coordinates, const Position& variables) {
  Position position;
  for (const Index& index : coordinates) position.push_back(index.evaluate(variables));
  return position;
}

inline bool contains(const Shape& shape, const Position& position) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (position[axis] < 0 || position[axis] >= shape[axis]) return false;
  }
  return true;
}

inline double element(const Tensor& tensor, const Position& position) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < position.size(); ++axis) offset = offset * tensor.shape()[axis] + position[axis];
  return to_double(tensor.at(offset));
}

/// An f32 tensor that holds `definition(position)` at each position.
Tensor tabulate(const Shape& shape, const auto& definition) {
  const std::vector<Position> positions = positions_of(shape);
  return Tensor::generate(DataType::F32, shape, [&](int64_t offset) { return definition(positions[offset]); });
}

/// A graph whose inputs have known data. Unlike constants, they are not folded while the graph is built.
class Experiment {
 public:
  Value input(const Tensor& data) {
    data_.push_back(data);
    return builder_.input("input", data.type(), data.shape());
  }
  Value floats(const Shape& shape, const std::vector<float>& data) { return input(Tensor::of_floats(shape, data)); }
  Value integers(DataType type, const std::vector<int64_t>& data) {
    return input(Tensor::of_integers({std::ssize(data)}, data).converted(type));
  }

  Tensor result(Value value) {
    builder_.graph().outputs = {{"result", value.id()}};
    return evaluate(builder_.graph(), data_).front();
  }

 private:
  Builder builder_;
  std::vector<Tensor> data_;
};

}  // namespace infer
