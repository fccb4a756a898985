#include "gpu_backend/hopper/boxed_tensor.hpp"

#include <algorithm>

namespace infer {

std::optional<BoxedTensor> box_up(const Graph& graph, ValueId value, DataType type, const Shape& extents,
                                  const Coordinates& position) {
  const std::optional<Element> element = stored_element(graph, value, position);
  if (!element || graph[element->value].storage.type != type) return std::nullopt;
  const auto strides = copy_strides(graph, *element, extents, kChannel);
  return strides ? std::optional(BoxedTensor{*element, extents, *strides}) : std::nullopt;
}

TileLayer::Map map_of(const BoxedTensor& tensor, const Shape& box, const Shape& steps, int64_t row_bytes) {
  const int64_t element_bytes = tensor.strides[kChannel];
  TileLayer::Map map{.anchor = {tensor.element.value, tensor.element.offset.constant_part() * element_bytes}};
  map.request.element_bytes = element_bytes;
  for (const int axis : {kChannel, kX, kImage, kY}) {
    if (axis != kChannel) map.request.strides.at(axis - 1) = tensor.strides[axis];
    map.request.extents.at(axis) = tensor.extents[axis];
    map.request.box.at(axis) = axis == kChannel ? row_bytes / element_bytes : box[axis] * steps[axis];
    map.request.steps.at(axis) = steps[axis];
  }
  return map;
}

void add_box(Footprint& footprint, const Graph& graph, const BoxedTensor& tensor, std::array<Range, 4> box) {
  for (size_t axis = 0; Range & range : box) {
    const int64_t last = tensor.extents[axis++] - 1;
    range = {std::clamp<int64_t>(range.low, 0, last), std::clamp<int64_t>(range.high, 0, last)};
  }
  add_accesses(footprint, graph, std::array{Access{tensor.element.value, tensor.element.offset, 1}}, box);
}

}  // namespace infer
