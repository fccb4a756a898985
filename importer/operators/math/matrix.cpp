#include "importer/operators/math/matrix.hpp"

#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/math/activation.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// A fractional factor applies to integers too.
Value times(Value x, double factor) {
  return factor == 1 || is_float(x.type()) ? scaled(x, factor) : cast(cast(x, DataType::F64) * factor, x.type());
}

Value gemm(const OnnxNode& node) {
  const Value left = node.flag("transA") ? transposed(node.input(0, 2)) : node.input(0, 2);
  const Value right = node.flag("transB") ? transposed(node.input(1, 2)) : node.input(1, 2);
  const Value product = times(matmul(left, right), node.real("alpha", 1));
  const double beta = node.real("beta", 1);
  return node.has_input(2) && beta != 0 ? product + times(node.input(2), beta) : product;
}

Value fused_gemm(const OnnxNode& node) {
  const auto parameter = [&](const char* name) {
    return node.has(name) ? std::vector{node.real(name)} : std::vector<double>{};
  };
  const std::vector<double> alpha = parameter("activation_alpha");
  const std::vector<double> beta = parameter(node.has("activation_gamma") ? "activation_gamma" : "activation_beta");
  std::span<const double> alphas = alpha;
  std::span<const double> betas = beta;
  return activate(node.text("activation"), gemm(node), alphas, betas);
}

Value fused_matmul(const OnnxNode& node) {
  const auto operand = [&](size_t which, const char* batch_flag, const char* matrix_flag) {
    Value x = node.input(which);
    if (node.flag(batch_flag)) x = move_axis(x, 0, x.rank() - 2);
    return node.flag(matrix_flag) && x.rank() > 1 ? transposed(x) : x;
  };
  const Value left = operand(0, "transBatchA", "transA");
  return scaled(matrix_product(left, operand(1, "transBatchB", "transB")), node.real("alpha", 1));
}

Items product_with_gelu(const OnnxNode& node) {
  const Value product = matrix_product(node.input(0), node.input(1));
  return node.lower_as("com.microsoft.FastGelu", {plus(product, node.optional_input(2))});
}

/// Gaussian elimination with partial pivoting, a column at a time.
Value determinant(const OnnxNode& node) {
  Value rest = node.input(0);
  const int rows = rest.rank() - 2;
  const int columns = rows + 1;
  if (rows < 0 || rest.extent(rows) != rest.extent(columns))
    throw ModelError("{} is not square", to_string(rest.shape()));
  node.unroll(rest.extent(rows));
  const Extents batch = extents(rest, 0, rows);
  Value product = append_axes(filled(node.builder(), rest.type(), batch, 1.0), 2);
  for (int64_t size = rest.extent(rows); size > 0; --size) {
    const Value best = slice(sorted_order(abs(slice(rest, columns, 0, 1)), rows, true), rows, 0, 1);
    const Value row = positions(node.builder(), rest.shape(), rows);
    rest = take_along(rest, rows, broadcast(where(equal(row, 0), best, where(equal(row, best), 0, row)), rest.shape()));
    const Value top = slice(rest, rows, 0, 1);
    const Value below = slice(rest, rows, 1, size - 1);
    const Value pivot = slice(top, columns, 0, 1);
    product = product * where(equal(best, 0), pivot, -pivot);
    const Value ratios = where(equal(pivot, 0), 0, slice(below, columns, 0, 1) / pivot);
    rest = slice(below - ratios * top, columns, 1, size - 1);
  }
  return reshape(product, batch);
}

Value triangle(const OnnxNode& node) {
  const Value x = node.input(0);
  const Coordinates position = coordinates_of(x.shape());
  const Extent span = x.extent(-2) + x.extent(-1);
  const Index above = position[x.rank() - 1] - position[x.rank() - 2] - std::clamp(node.read_size(1, 0), -span, span);
  return view(x, x.shape(), {position, {{node.flag("upper", true) ? above : above * -1, 2 * span}}, 0.0});
}

}  // namespace

Value matrix_product(Value left, Value right) {
  Value product =
      matmul(left.rank() == 1 ? insert_axis(left, 0) : left, right.rank() == 1 ? insert_axis(right, 1) : right);
  if (left.rank() == 1) product = pick(product, product.rank() - 2, 0);
  return right.rank() == 1 ? pick(product, product.rank() - 1, 0) : product;
}

OperatorTable matrix_operators() {
  return {
      {"Det", determinant, {1}, Arithmetic::Widened},
      {"Gemm", gemm, {3, "alpha beta broadcast transA transB"}},
      {"MatMul", [](const OnnxNode& node) { return matrix_product(node.input(0), node.input(1)); }, {2}},
      {"Trilu", triangle, {2, "upper"}},
      {"com.microsoft.FusedGemm",
       fused_gemm,
       {3, "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"}},
      {"com.microsoft.FusedMatMul", fused_matmul, {2, "alpha transA transB transBatchA transBatchB"}},
      {"com.microsoft.GemmFastGelu", product_with_gelu, {3}},
      {"com.microsoft.TransposeMatMul", fused_matmul, {2, "alpha transA transB"}},
      {"com.microsoft.Trilu", triangle, {2, "upper"}},
  };
}

}  // namespace infer
