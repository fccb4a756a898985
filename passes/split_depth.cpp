// A deep product with few results has too few tiles for a large GPU, and each of them takes long. Its sum is cut into
// parts along the channels. The parts are the groups of one convolution, or the batches of one matrix product, and a
// reduction adds them up in a fixed order. No kernel needs to know.

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

/// A product like the given one, but over other operands.
Node partial_product(Value product, Value left, Value right, Extents shape) {
  Node node = product.node();
  node.inputs = {left.id(), right.id()};
  node.shape = std::move(shape);
  node.storage.type = node.type;  // Sums are never narrowed.
  node.name.clear();
  return node;
}

// These two give the product's shape with one more axis, along which its parts lie.

Value convolution_terms(Value product, int64_t parts) {
  const int64_t outputs = product.extent(1);
  Extents window = product.input(1).shape();
  window[0] *= parts;
  window[1] /= parts;
  Coordinates weight = coordinates_of(window);
  weight[1] = weight[0] / outputs * window[1] + weight[1];
  weight[0] = weight[0] % outputs;

  Extents shape = product.shape();
  Node sums = partial_product(product, product.input(0), view(product.input(1), window, {.source = weight}), shape);
  std::get<Conv>(sums.operation).groups = parts;
  sums.shape[1] *= parts;

  shape.push_back(parts);
  Coordinates source = coordinates_of(shape);
  source[1] = source.back() * outputs + source[1];
  source.pop_back();
  return view(product.builder().append(std::move(sums)), shape, {.source = source});
}

Value matrix_terms(Value product, int64_t parts) {
  const int64_t columns = product.extent(-1);
  const Extent rows = product.size() / columns;
  const int64_t depth = product.input(0).extent(-1) / parts;
  const Value left = transpose(reshape(product.input(0), {rows, parts, depth}), {1, 0, 2});
  const Value right = reshape(product.input(1), {parts, depth, columns});
  const Value sums = product.builder().append(partial_product(product, left, right, {parts, rows, columns}));

  Extents shape = product.shape();
  shape.push_back(parts);
  return reshape(transpose(sums, {1, 2, 0}), shape);
}

Value split(Value product, int64_t parts) {
  const Value terms = product.node().is<Conv>() ? convolution_terms(product, parts) : matrix_terms(product, parts);
  Node total = product.node();
  total.operation = Reduce{Function::Add, {product.rank()}, false};
  total.inputs = {terms.id()};
  return product.builder().append(std::move(total));
}

}  // namespace

Graph split_depth(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](Value copy, ValueId original) {
    const int64_t parts = graph[original].is_product() ? target.preference(graph, original).depth_parts : 1;
    return parts > 1 && !target.is_tuned_alone(graph, original) ? split(copy, parts) : copy;
  });
}

}  // namespace infer
