#include "gpu_backend/hopper/products/epilogue.hpp"

#include <algorithm>
#include <set>

namespace infer {
namespace {

/// What the maps after the product read, besides the product and each other.
std::vector<ValueId> side_operands(const Graph& graph, const Region& region, ValueId product) {
  std::set<ValueId> chain{product};
  std::vector<ValueId> operands;
  for (const ValueId member : region.members) {
    const std::vector<ValueId>& inputs = graph[member].inputs;
    if (std::ranges::none_of(inputs, [&](ValueId input) { return chain.contains(input); })) continue;
    chain.insert(member);
    for (const ValueId input : inputs) {
      if (!chain.contains(input) && std::ranges::count(operands, input) == 0) operands.push_back(input);
    }
  }
  return operands;
}

std::optional<Anchor> as_vector(const Graph& graph, const PixelProduct& product, ValueId value) {
  const Coordinates place = coordinates_of(product.extents());
  const auto element = stored_element(graph, value, broadcast_position(product.position(place), graph[value].shape));
  if (!element || !graph[value].is_constant || graph[element->value].storage.type != DataType::F32) return std::nullopt;
  const Index start = element->offset - place[kChannel];
  if (!start.is_constant() || !start.is_multiple_of(4)) return std::nullopt;
  return Anchor{element->value, start.constant_part() * 4};
}

}  // namespace

Epilogue make_epilogue(const Graph& graph, const Region& region, const PixelProduct& product) {
  Epilogue epilogue{.snippet = snippet_with_operands(graph, region), .result = product.boxed(graph, region.root)};
  const Shape& extents = product.extents();
  Emitter emitter(graph, region, product.type() == DataType::F16 ? Accuracy::OfHalves : Accuracy::Full);
  SourceWriter& source = emitter.source();

  // Tiles hang over the result, by less than 256 along any axis.
  const Index pair = source.variable("pair", extents[kChannel] / 2 + 256);
  const Coordinates pixel{source.variable("x", extents[kX] + 256), source.variable("image", extents[kImage] + 256),
                          source.variable("y", extents[kY] + 256)};
  Points points;
  for (const int lane : {0, 1}) {
    Condition guard = inside(pixel, std::span(extents).subspan(kX));
    guard.push_back({pair, (extents[kChannel] + 1 - lane) / 2});
    points.push_back({product.position({pair * 2 + lane, pixel[0], pixel[1], pixel[2]}), guard});
  }
  const auto bind = [&](ValueId value, const std::string& name) {
    for (int lane = 0; const Point& point : points) {
      emitter.bind(value, point.position, fmt::format("{}.s{}", name, lane++));
    }
  };

  bind(product.product(), "sums");
  for (const ValueId operand : side_operands(graph, region, product.product())) {
    if (auto vector = as_vector(graph, product, operand); vector && !epilogue.vector) {
      epilogue.vector = vector;
      bind(operand, "vector");
    } else if (auto other = product.boxed(graph, operand); other && !epilogue.other) {
      epilogue.other = std::move(other);
      bind(operand, "other");
    }
  }

  if (!epilogue.result) emitter.store(points);
  const Names results = emitter.values(region.root, points);
  epilogue.accesses = emitter.accesses();
  epilogue.snippet.text = fmt::format(
      "INLINE float2 OWN(finish)(float2 sums, float2 other, float2 vector, {0} pair, {0} x, {0} "
      "image, "
      "{0} y, PARAMETERS) {{\n{1}  return (float2)({2}, {3});\n}}\n",
      source.index_type(), source.text(), results[0], results[1]);
  return epilogue;
}

}  // namespace infer
