// A deep convolution of few pixels has too few tiles for a large GPU, and each of them takes long. Its sum is cut into
// parts along the channels. The parts are the groups of one convolution with that many times the outputs, and a
// reduction adds them up in a fixed order. No kernel needs to know.

#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

Value partial_sums(Value product, int64_t parts) {
  Shape shape = product.input(1).shape();
  const int64_t outputs = shape[0];
  shape[0] *= parts;
  shape[1] /= parts;
  Coordinates source = coordinates_of(shape);
  source[1] = source[0] / outputs * shape[1] + source[1];
  source[0] = source[0] % outputs;
  const Value weights = view(product.input(1), shape, {.source = source});

  Node node = product.node();
  std::get<Conv>(node.operation).groups = parts;
  node.inputs[1] = weights.id();
  node.shape[1] *= parts;
  node.storage.type = node.type;  // Sums are never narrowed.
  node.name.clear();
  return product.builder().append(std::move(node));
}

Value split(Value product, int64_t parts) {
  Shape shape = product.shape();
  shape.push_back(parts);
  Coordinates source = coordinates_of(shape);
  source[1] = source.back() * shape[1] + source[1];
  source.pop_back();
  const Value terms = view(partial_sums(product, parts), shape, {.source = source});

  Node total = product.node();
  total.operation = Reduce{Function::Add, {product.rank()}, false};
  total.inputs = {terms.id()};
  return product.builder().append(std::move(total));
}

}  // namespace

Graph split_depth(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](Value copy, ValueId original) {
    const int64_t parts = graph[original].is<Conv>() ? target.preference(graph, original).depth_parts : 1;
    return parts > 1 ? split(copy, parts) : copy;
  });
}

}  // namespace infer
