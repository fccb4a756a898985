#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/math/matrix.hpp"
#include "importer/operators/notation.hpp"

// Weights of a few bits, with a scale for each block of them.

namespace infer {
namespace {

using enum DataType;

/// Splits each byte along the last axis into fields of `bits`, low ones first.
Value unpacked(Value bytes, int64_t bits) {
  const Value shifts = cast(positions(bytes.builder(), {8 / bits}, 0) * bits, U8);
  const Value fields = map(Function::ShiftRight, {append_axes(bytes, 1), shifts}) & ((1 << bits) - 1);
  return merge_axes(fields, bytes.rank() - 1, bytes.rank() + 1);
}

Value block_quantized_product(const OnnxNode& node) {
  const Value x = node.input(0);
  const int64_t bits = node.count("bits", 4);
  if (8 % bits != 0) throw ModelError("bits cannot be {}", bits);
  const int64_t columns = node.count("N");
  const int64_t depth = node.count("K");
  const int64_t block = node.count("block_size");
  const auto rows = [&](size_t which) {
    return reshape(node.input(which), {columns, node.input(which).size() / columns});
  };
  const auto spread = [&](Value per_block) {
    per_block = cast(slice(per_block, 1, 0, ceil_div(depth, block)), x.type());
    return node.has_input(4) ? take(per_block, 1, slice(node.input(4, 1), 0, 0, depth))
                             : repeat_each(per_block, 1, block, depth);
  };
  Value weights = cast(slice(unpacked(rows(1), bits), 1, 0, depth), x.type());
  if (node.has_input(3)) {
    weights = weights - spread(is_float(node.input(3).type()) ? rows(3) : unpacked(rows(3), bits));
  } else {
    weights = weights - (1 << (bits - 1));
  }
  return plus(matrix_product(x, transposed(weights * spread(rows(2)))), node.optional_input(5));
}

/// bitsandbytes' codes, high ones first, stand for the entries of a table.
Value table_quantized_product(const OnnxNode& node) {
  const std::vector<double> floats{0,   1. / 192,  2. / 3,  1,  1. / 3,  0.5,  1. / 6,  0.25,
                                   -0., -1. / 192, -2. / 3, -1, -1. / 3, -0.5, -1. / 6, -0.25};
  const std::vector<double> quantiles{
      -1,        -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0,
      0.0795803, 0.1609302,  0.2461123,   0.33791524,  0.44070983,  0.562617,    0.72295684,   1};
  const Value x = node.input(0);
  const Shape shape{node.count("N"), node.count("K")};
  const int64_t size = element_count(shape);
  const Value pairs = unpacked(reshape(node.input(1), {node.input(1).size(), 1}), 4);
  const Value codes = slice(merge_axes(flip(pairs, 1), 0, 2), 0, 0, size);
  const Value levels =
      take(vector_of(node.builder(), x.type(), node.flag("quant_type") ? quantiles : floats), 0, codes);
  const Value weights = reshape(levels * repeat_each(node.input(2, 1), 0, node.count("block_size"), size), shape);
  return matrix_product(x, node.flag("transB", true) ? transposed(weights) : weights);
}

/// Only the rows that are asked for are unpacked.
Value block_quantized_gather(const OnnxNode& node) {
  const Value data = node.input(0);
  const DataType type = node.input(2, data.rank()).type();
  const int axis = resolve_axis(node.integer("gather_axis", 0), data.rank());
  const int blocked = resolve_axis(node.integer("quantize_axis", 1), data.rank());
  const int64_t bits = data.type() == U8 ? node.count("bits", 4) : 8;
  if (bits < 8 && (axis == data.rank() - 1 || blocked != data.rank() - 1))
    throw ModelError("packed weights must have their blocks along the last axis, and be gathered along another");
  const int64_t length = data.extent(blocked) * (8 / bits);
  const int64_t block =
      node.integer("block_size", 128) == 0 ? std::max<int64_t>(length, 1) : node.count("block_size", 128);

  // Unlike Gather, it gives zeros for an index outside the data.
  const Value given = wrap_indices(node.input(1), data.extent(axis));
  const Value indices = clamp(given, 0, data.extent(axis) - 1);
  const auto fields = [&](Value x) { return cast(x.type() == U8 && bits < 8 ? unpacked(x, bits) : x, F32); };
  const auto per_element = [&](Value per_block) {
    const Value rows = per_block.extent(axis) == 1 ? indices * 0 : axis == blocked ? indices / block : indices;
    const Value taken = fields(take(per_block, axis, rows));
    if (axis == blocked) return taken;
    const int moved = blocked < axis ? blocked : blocked + indices.rank() - 1;
    return repeat_each(slice(taken, moved, 0, ceil_div(length, block)), moved, block, length);
  };
  Value y = fields(take(data, axis, indices));
  if (node.has_input(3)) {
    y = y - per_element(node.input(3, data.rank()));
  } else if (data.type() == U8) {
    y = y - (1 << (bits - 1));
  }
  const Value is_inside = append_axes(equal(given, indices), data.rank() - 1 - axis);
  return cast(where(is_inside, y * per_element(node.input(2)), 0), type);
}

}  // namespace

OperatorTable block_quantization_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized",
       block_quantized_gather,
       {4, "bits=4|2|8 block_size gather_axis quantize_axis"}},
      {"com.microsoft.MatMulBnb4", table_quantized_product, {3, "K N block_size quant_type=0|1 training_mode transB"}},
      {"com.microsoft.MatMulNBits",
       block_quantized_product,
       {6, "K N accuracy_level bits=4|2|8 block_size weight_prepacked=0"}},
  };
}

}  // namespace infer
