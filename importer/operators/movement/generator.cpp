#include <algorithm>
#include <cmath>

#include "graph/data/strings.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

Tensor constant_tensor(const OnnxNode& node) {
  if (node.has("value_int")) return Tensor::scalar(DataType::I64, node.integer("value_int"));
  if (node.has("value_float")) return Tensor::scalar(DataType::F32, node.real("value_float"));
  if (node.has("value_string")) return string_tensor({}, {node.text("value_string")});
  if (const auto list = node.integers("value_ints"); node.has("value_ints"))
    return Tensor::of_integers({std::ssize(list)}, list);
  if (const auto list = node.reals("value_floats"); node.has("value_floats"))
    return Tensor::of_floats({std::ssize(list)}, {list.begin(), list.end()});
  if (const auto list = node.texts("value_strings"); node.has("value_strings"))
    return string_tensor({std::ssize(list)}, list);
  return node.tensor(node.has("sparse_value") ? "sparse_value" : "value");
}

Value constant_of_shape(const OnnxNode& node) {
  const Tensor fill = node.has("value") ? node.tensor("value").reshaped({}) : Tensor::scalar(DataType::F32, 0.0);
  return broadcast(node.builder().constant(fill), node.read_sizes(node.input(0)));
}

/// For the start, the limit and the step.
int64_t real_range_length(const std::vector<Tensor>& numbers) {
  const auto number = [&](size_t which) { return to_double(numbers[which].at(0)); };
  if (number(2) == 0) throw ModelError("a step cannot be 0");
  return to_integer(std::fmax(std::ceil((number(1) - number(0)) / number(2)), 0));
}

Extent range_length(const OnnxNode& node) {
  const std::vector numbers{node.single_number(0), node.single_number(1), node.single_number(2)};
  const auto real_length = [&] {
    return real_range_length({node.read(numbers[0]), node.read(numbers[1]), node.read(numbers[2])});
  };
  if (is_float(numbers[0].type()) && !std::ranges::all_of(numbers, [](Value one) { return one.sizes().has_value(); })) {
    if (std::ranges::all_of(numbers, [](Value one) { return one.node().is_constant; })) return real_length();
    // The rest of the import then depends on no float, and the length may stay open.
    const HostStep count = [](const std::vector<Tensor>& read) {
      return std::vector{Tensor::scalar(DataType::I64, real_range_length(read))};
    };
    return node.read_sizes(node.compute(numbers, count)[0])[0];
  }
  const double step = node.read_real(2);
  if (step == 0) throw ModelError("a step cannot be 0");
  const Extent start = node.read_size(0);
  const Extent limit = node.read_size(1);
  const auto is_size = [](Extent number) { return number > -kMostTensorElements && number < kMostTensorElements; };
  if (!is_size(start) || !is_size(limit) || !is_size(to_integer(step))) return real_length();
  return ceil_div(std::max<Extent>(step > 0 ? limit - start : start - limit, 0), to_integer(std::fabs(step)));
}

Value range(const OnnxNode& node) {
  const Extent count = range_length(node);
  const DataType type = node.input(0).type();
  return reshape(node.input(0), {}) + cast(positions(node.builder(), {count}, 0), type) * reshape(node.input(2), {});
}

Value eye_like(const OnnxNode& node) {
  const Extents shape = node.input(0, 2).shape();
  const Value diagonal = positions(node.builder(), shape, 1) - positions(node.builder(), shape, 0);
  return cast(equal(diagonal, node.integer("k", 0)), node.type("dtype", node.input(0).type()));
}

Value one_hot(const OnnxNode& node) {
  const Extent depth = bounded(node.read_size(1), "the depth", 0);
  const int axis = node.axis(node.input(0).rank() + 1, -1);
  const Value indices = insert_axis(wrap_indices(cast(node.input(0), DataType::I64), depth), axis);
  const Value classes = append_axes(positions(node.builder(), {depth}, 0), indices.rank() - 1 - axis);
  return where(equal(indices, classes), pick(node.input(2), 0, 1), pick(node.input(2), 0, 0));
}

}  // namespace

OperatorTable generator_operators() {
  return {
      {"Constant",
       [](const OnnxNode& node) { return node.builder().constant(constant_tensor(node)); },
       {0, "sparse_value value value_float value_floats value_int value_ints value_string value_strings"}},
      {"ConstantOfShape", constant_of_shape, {1, "value"}},
      {"EyeLike", eye_like, {1, "dtype:type k"}},
      {"OneHot", one_hot, {3, "axis"}},
      {"Range", range, {3, "stash_type"}, Arithmetic::Widened},
  };
}

}  // namespace infer
