#include "gpu_backend/tiles/machine/boxed_tensor.hpp"

#include <algorithm>

namespace infer {

std::optional<BoxedTensor> box_up(const Graph& graph, ValueId value, DataType type, const Extents& extents,
                                  const Placing& position, int64_t block) {
  Extents variables = extents;
  variables.emplace_back(1);
  if (block != 0) {
    const int64_t most_blocks = std::ssize(records::Layer{}.block_origins);
    if (!surely_multiple(extents[kChannel], block) || !surely_at_most(extents[kChannel], block * most_blocks))
      return {};
    variables[kBlock] = extents[kChannel] / block;
    variables[kChannel] = block;
  }
  Coordinates place = coordinates_of(variables);
  Coordinates corner(kBatch);
  corner.insert(corner.end(), {place[kBatch], place[kBlock]});
  place[kChannel] = place[kBlock] * block + place[kChannel];
  place.pop_back();

  const std::optional<Element> element = stored_element(graph, value, position(place));
  if (!element || graph[element->value].storage.type != type) return std::nullopt;
  const std::optional<Extents> strides =
      copy_strides(graph, *element, {variables.begin(), variables.begin() + kBatch}, kChannel);
  const Index origin = element->offset.substitute(corner) * size_of(type);
  const auto mixes_both = [](const Index::Term& term) {
    return term.atom->left.depends_on(kBatch) && term.atom->left.depends_on(kBlock);
  };
  if (!strides || std::ranges::any_of(origin.terms(), mixes_both)) return std::nullopt;
  return BoxedTensor{element->value, {extents.begin(), extents.begin() + kBatch}, *strides, origin, block};
}

SizedTensor::SizedTensor(const BoxedTensor& tensor, SymbolValues values)
    : value_(tensor.value),
      extents_(tensor.extents.evaluated(values)),
      strides_(tensor.strides.evaluated(values)),
      origin_(tensor.origin.at(values)),
      origins_(origin_.range()),
      block_(tensor.block) {
  // A range need not be tight.
  origins_.low = std::max<int64_t>(origins_.low, 0);
}

int64_t SizedTensor::bytes_to(int64_t batch, int64_t block) const {
  return origin_.evaluate(std::array<int64_t, kBlock + 1>{0, 0, 0, 0, batch, block});
}

int32_t SizedTensor::origin(int64_t batch) const {
  return static_cast<int32_t>((bytes_to(batch, 0) - origins_.low) / kOriginBytes);
}

void SizedTensor::map(TileSet& set, int which, const BoxSize& size, int64_t row_bytes, const BoxSize& steps) const {
  set.mapped.at(which) = value_;
  records::TensorMap& map = set.layer.maps[which];
  map.address = origins_.low;
  map.element_bytes = strides_[kChannel];
  for (const int axis : {kChannel, kX, kImage, kY}) {
    if (axis != kChannel) map.strides[axis - 1] = strides_[axis];
    map.extents[axis] = extents_[axis];
    map.box[axis] = axis == kChannel ? row_bytes / strides_[kChannel] : size.at(axis) * steps.at(axis);
    map.steps[axis] = steps.at(axis);
  }
  map.extents[kBatch] = (origins_.high - origins_.low) / kOriginBytes + 1;
  if (block_ == 0) return;
  map.extents[kChannel] = block_;
  for (int64_t block = 0; block < extents_[kChannel] / block_; ++block) {
    set.layer.block_origins[block] = static_cast<int32_t>((bytes_to(0, block) - bytes_to(0, 0)) / kOriginBytes);
  }
}

void SizedTensor::touch(TileSet& set, Box box, int64_t batch) const {
  for (size_t axis = 0; Range & range : box) {
    const int64_t last = extents_[axis++] - 1;
    range = {std::clamp<int64_t>(range.low, 0, last), std::clamp<int64_t>(range.high, 0, last)};
  }
  Range blocks;
  if (block_ != 0) {
    blocks = {box[kChannel].low / block_, box[kChannel].high / block_};
    box[kChannel] = {0, block_ - 1};
  }
  Range bytes = origin_.range(std::array<Range, kBlock + 1>{{{}, {}, {}, {}, {batch, batch}, blocks}});
  for (size_t axis = 0; const Range& range : box) {
    bytes.low += range.low * strides_[axis];
    bytes.high += range.high * strides_[axis++];
  }
  set.touch(value_, {bytes.low / strides_[kChannel], bytes.high / strides_[kChannel]});
}

}  // namespace infer
