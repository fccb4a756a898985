#include <bit>
#include <numbers>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// Each element is a hash of its place and its node's seed, so every run draws the same numbers.

namespace infer {
namespace {

using enum DataType;

/// MurmurHash3's finalizer: every bit of a u32 affects every bit of the result.
Value mixed(Value x) {
  const auto folded = [](Value bits, int distance) {
    return map(Function::Xor, {bits, map(Function::ShiftRight, {bits, distance})});
  };
  return folded(folded(folded(x, 16) * 0x85ebca6bU, 13) * 0xc2b2ae35U, 16);
}

/// f32 numbers strictly between 0 and 1. Nodes without a seed differ by their place in the model.
Value uniform(const OnnxNode& node, const Extents& shape, std::optional<double> seed, int stream = 0) {
  constexpr int kBits = 23;
  Builder& builder = node.builder();
  const int64_t key = seed ? std::bit_cast<uint32_t>(static_cast<float>(*seed)) : node.new_seed();
  const Value salt = mixed(mixed(builder.scalar(U32, key) + 1) + stream);
  const Value bits = mixed(mixed(cast(iota(builder, shape, flatten(coordinates_of(shape), shape)), U32)) + salt);
  return (cast(map(Function::ShiftRight, {bits, 32 - kBits}), F32) + 0.5) * (1.0 / (1 << kBits));
}

Value uniform(const OnnxNode& node, const Extents& shape, int stream = 0) {
  return uniform(node, shape, node.has("seed") ? std::optional(node.real("seed")) : std::nullopt, stream);
}

// The operators whose names end in Like have an input to take these from.
Extents drawn_shape(const OnnxNode& node) {
  return node.has_input(0) ? node.input(0).shape() : Extents(node.integers("shape"));
}
DataType drawn_type(const OnnxNode& node) { return node.type("dtype", node.has_input(0) ? node.input(0).type() : F32); }

Value random_uniform(const OnnxNode& node) {
  const double low = node.real("low", 0);
  return cast(uniform(node, drawn_shape(node)) * (node.real("high", 1) - low) + low, drawn_type(node));
}

/// The Box-Muller transform.
Value random_normal(const OnnxNode& node) {
  const Value radius = sqrt(log(uniform(node, drawn_shape(node), 0)) * -2);
  const Value angle = uniform(node, drawn_shape(node), 1) * (2 * std::numbers::pi);
  return cast(radius * map(Function::Cos, {angle}) * node.real("scale", 1) + node.real("mean", 0), drawn_type(node));
}

Value bernoulli(const OnnxNode& node) {
  return cast(less(uniform(node, drawn_shape(node)), cast(node.input(0), F32)), drawn_type(node));
}

Value multinomial(const OnnxNode& node) {
  const Value bounds = insert_axis(cumulative(Function::Add, softmax(cast(node.input(0, 2), F32), {1}), 1), 1);
  const Value draws = uniform(node, {bounds.extent(0), node.count("sample_size", 1), 1});
  const Value passed = sum(cast(less(bounds, draws), node.type("dtype", I32)), {2}, false);
  return minimum(passed, bounds.extent(2) - 1);
}

Items dropout(const OnnxNode& node) {
  const Value x = node.input(0);
  if (node.read_integer(2, 0) == 0)
    return {x, filled(node.builder(), node.opset() < 10 ? x.type() : Bool, x.shape(), 1.0)};
  const Value ratio = cast(node.optional_input(1).value_or(node.builder().scalar(F32, 0.5)), F32);
  const auto seed = node.has("seed") ? std::optional(static_cast<double>(node.integer("seed"))) : std::nullopt;
  const Value is_kept = less(ratio, uniform(node, x.shape(), seed));
  return {where(is_kept, x / cast(1 - ratio, x.type()), 0), is_kept};
}

}  // namespace

OperatorTable random_operators() {
  return {
      {"Bernoulli", bernoulli, {1, "dtype:type seed"}},
      {"Dropout", dropout, {3, "is_test=1 ratio seed"}},
      {"Multinomial", multinomial, {1, "dtype:type sample_size seed"}},
      {"RandomNormal", random_normal, {0, "dtype:type mean scale seed shape"}},
      {"RandomNormalLike", random_normal, {1, "dtype:type mean scale seed"}},
      {"RandomUniform", random_uniform, {0, "dtype:type high low seed shape"}},
      {"RandomUniformLike", random_uniform, {1, "dtype:type high low seed"}},
  };
}

}  // namespace infer
