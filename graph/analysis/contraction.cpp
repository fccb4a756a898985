#include "graph/analysis/contraction.hpp"

#include <algorithm>

namespace infer {

Contraction::Contraction(const Graph& graph, ValueId product)
    : node_(graph[product]),
      conv_(node_.as<Conv>()),
      left_(graph[node_.inputs[0]].shape),
      right_(graph[node_.inputs[1]].shape),
      columns_(conv_ != nullptr ? node_.shape[1] / conv_->groups : node_.shape.back()) {
  const Extents& shape = node_.shape;
  if (conv_ != nullptr) {
    batch_extents_ = {conv_->groups};
    row_extents_ = shape;
    row_extents_.erase(row_extents_.begin() + 1);
    depth_extents_.assign(right_.begin() + 2, right_.end());
    depth_extents_.push_back(right_[1]);
  } else {
    const auto first_row_axis = right_.size() == 2 ? shape.begin() : shape.end() - 2;
    batch_extents_.assign(shape.begin(), first_row_axis);
    row_extents_.assign(first_row_axis, shape.end() - 1);
    depth_extents_ = {left_.back()};
  }
}

Coordinates Contraction::result(const Index& batch, const Index& row, const Index& column) const {
  Coordinates position = unflatten(row, row_extents_);
  if (conv_ != nullptr) {
    position.insert(position.begin() + 1, batch * columns_ + column);
  } else {
    const Coordinates leading = unflatten(batch, batch_extents_);
    position.insert(position.begin(), leading.begin(), leading.end());
    position.push_back(column);
  }
  return position;
}

Contraction::Factors Contraction::factors(const Coordinates& result, const Index& step) const {
  if (conv_ == nullptr) {
    Factors factors{broadcast_position(result, left_), broadcast_position(result, right_)};
    factors.left.back() = step;
    factors.right.end()[-2] = step;
    return factors;
  }
  const Coordinates tap = unflatten(step, depth_extents_);
  const Index group = conv_->groups == 1 ? 0 : result[1] / std::max<Extent>(columns_, 1);
  Factors factors{.left = {result[0], group * channels() + tap.back()}, .right = {result[1], tap.back()}};
  for (size_t axis = 0; axis < conv_->strides.size(); ++axis) {
    const Index place =
        result[axis + 2] * conv_->strides[axis] + tap[axis] * conv_->dilations[axis] - conv_->pads[axis];
    const int64_t spread = conv_->spreads[axis];
    factors.left.push_back(place / spread);
    factors.right.push_back(tap[axis]);
    factors.condition = conjunction(factors.condition, {{place / spread, left_[axis + 2]}, {place % spread, 1}});
  }
  return factors;
}

}  // namespace infer
