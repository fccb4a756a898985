#include "graph/analysis/independence.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "graph/analysis/evaluator.hpp"
#include "graph/overloaded.hpp"

namespace infer {
namespace {

/// Where a value holds its samples: the element at `coordinate` along `axis` belongs to number
/// `coordinate / stride % samples`. A reshape that merges the batch with other axes makes the stride more than 1.
struct SamplePlace {
  int axis;
  int64_t stride = 1;

  bool operator==(const SamplePlace&) const = default;
};

/// Goes through a graph in order, and gives each value that depends on the samples its place. The proof ends at the
/// first operation that treats one sample otherwise than the next.
class SampleTracker {
 public:
  SampleTracker(const Graph& graph, int64_t samples) : graph_(graph), samples_(samples), places_(graph_.size()) {}

  Independence follow(const SampleAxes& axes) {
    for (size_t which = 0; which < axes.inputs.size(); ++which) {
      if (axes.inputs[which]) places_[graph_.inputs[which].value] = {*axes.inputs[which]};
    }
    for (ValueId value = 0; value < std::ssize(places_) && verdict_ == Independence::Proven; ++value) {
      const auto has_samples = [&](ValueId input) { return places_[input].has_value(); };
      if (std::ranges::any_of(graph_[value].inputs, has_samples)) places_[value] = place_of(graph_[value]);
    }
    for (size_t which = 0; which < axes.outputs.size(); ++which) {
      require(places_[graph_.outputs[which].value] == SamplePlace{axes.outputs[which]});
    }
    return verdict_;
  }

 private:
  using Place = std::optional<SamplePlace>;

  void require(bool holds, Independence otherwise = Independence::Unknown) {
    if (!holds && verdict_ == Independence::Proven) verdict_ = otherwise;
  }

  Place place_of(const Node& node) {
    const Place first = places_[node.inputs.front()];
    const auto along = [&](int axis) {
      require(first->axis != axis, Independence::Refuted);
      return first;
    };
    const auto by_rows = [&] {
      const auto is_shared = [&](ValueId input) { return !places_[input]; };
      require(first && first->axis == 0 && std::ranges::all_of(std::span(node.inputs).subspan(1), is_shared));
      return first;
    };
    const auto elementwise = [&] { return joined(node, node.inputs, {}); };
    return std::visit(Overloaded{
                          [&](const Map&) { return elementwise(); },
                          [&](const Concat&) { return elementwise(); },
                          [&](const View& view) {
                            return read_through(node, {view.source.begin(), view.source.end()}, view.condition);
                          },
                          [&](const Gather& gather) { return gathered(node, gather); },
                          [&](const Reduce& reduce) { return reduced(*first, reduce); },
                          [&](const MatMul&) { return multiplied(node); },
                          [&](const Cumulative& cumulative) { return along(cumulative.axis); },
                          [&](const Sort& sort) { return along(sort.axis); },
                          [&](const Conv&) { return by_rows(); },
                          [&](const Forest&) { return by_rows(); },
                          [&](const Recurrence&) { return recurred(node); },
                          [&](const Scatter& scatter) {
                            const Place place = elementwise();
                            require(place && place->axis != scatter.axis &&
                                    graph_[node.inputs[2]].shape[place->axis] == node.shape[place->axis]);
                            return place;
                          },
                          [&](const auto&) {
                            require(false);
                            return first;
                          },
                      },
                      node.operation);
  }

  /// An operand's place among the axes of a result that it broadcasts to.
  Place aligned(const Node& node, ValueId operand) const {
    Place place = places_[operand];
    if (place) place->axis += node.rank() - graph_[operand].rank();
    return place;
  }

  /// The place on which `place` and operands that broadcast to the result agree. The others must suit every sample
  /// alike.
  Place joined(const Node& node, std::span<const ValueId> operands, Place place) {
    for (const ValueId operand : operands) {
      const Place own = aligned(node, operand);
      require(!own || !place || own == place, Independence::Refuted);
      if (own) place = own;
    }
    for (const ValueId operand : operands) {
      if (!place || places_[operand]) continue;
      require(is_uniform(operand, {place->axis - node.rank() + graph_[operand].rank(), place->stride}));
    }
    return place;
  }

  Place reduced(SamplePlace place, const Reduce& reduce) {
    require(std::ranges::count(reduce.axes, place.axis) == 0, Independence::Refuted);
    if (!reduce.keep_axes) {
      place.axis -= static_cast<int>(std::ranges::count_if(reduce.axes, [&](int axis) { return axis < place.axis; }));
    }
    return place;
  }

  Place multiplied(const Node& node) {
    const Place left = aligned(node, node.inputs[0]);
    const Place right = aligned(node, node.inputs[1]);
    const int rows = node.rank() - 2;
    require((!left || left->axis != rows + 1) && (!right || right->axis != rows), Independence::Refuted);
    require(!left || !right || left == right, Independence::Refuted);
    const Place place = left ? left : right;
    return place->axis < rows ? joined(node, node.inputs, {}) : place;
  }

  Place recurred(const Node& node) {
    // Each operand's axis of samples. The weights and the bias have none.
    constexpr std::array kAxes{1, -1, 1, -1, 0};
    for (size_t which = 0; const int axis : kAxes) {
      const ValueId operand = node.inputs[which++];
      require(places_[operand] ? places_[operand] == SamplePlace{axis} : is_uniform(operand, {axis}));
    }
    return SamplePlace{1};
  }

  Place gathered(const Node& node, const Gather& gather) {
    const std::span indices = std::span(node.inputs).subspan(1);
    const ValueId table = node.inputs.front();
    if (places_[table]) return joined(node, indices, read_through(node, gather.source, {}));
    const Place place = joined(node, indices, {});
    const auto follows_sample = [&](const std::optional<Index>& index) {
      return index && index->depends_on(place->axis);
    };
    // A table that was repeated for each sample is as good as one.
    for (int axis = 0; axis < std::ssize(gather.source); ++axis) {
      require(!follows_sample(gather.source[axis]) ||
              (graph_[table].shape[axis] == samples_ && is_uniform(table, {axis})));
    }
    return place;
  }

  /// A position in `shape`, with one more variable for the sample at `place` and another for what lies outside it.
  Coordinates with_sample_variable(const Shape& shape, SamplePlace place) const {
    const int rank = static_cast<int>(shape.size());
    const int64_t period = place.stride * samples_;
    Coordinates position = coordinates_of(shape);
    position[place.axis] = Index::variable(rank + 1, shape[place.axis] / period) * period +
                           Index::variable(rank, samples_) * place.stride + Index::variable(place.axis, place.stride);
    return position;
  }

  /// The place at which each sample's part of a result reads its own part of the first operand, and all in one way.
  Place read_through(const Node& node, const std::vector<std::optional<Index>>& source, const Condition& condition) {
    const SamplePlace from = *places_[node.inputs.front()];
    const Index sample = Index::variable(node.rank(), samples_);
    const auto suits = [&](SamplePlace place) {
      const Coordinates position = with_sample_variable(node.shape, place);
      const auto varies = [&](const Index& index) { return index.substitute(position).depends_on(node.rank()); };
      for (int axis = 0; axis < std::ssize(source); ++axis) {
        if (axis != from.axis && source[axis] && varies(*source[axis])) return false;
      }
      const Index read = source[from.axis]->substitute(position);
      return read / from.stride % samples_ == sample && !(read - sample * from.stride).depends_on(node.rank()) &&
             std::ranges::none_of(condition, varies, &Bound::index);
    };
    for (int axis = 0; source[from.axis] && axis < node.rank(); ++axis) {
      if (!source[from.axis]->depends_on(axis) || node.shape[axis] % samples_ != 0) continue;
      const int64_t share = node.shape[axis] / samples_;
      for (int64_t low = 1; low * low <= share; ++low) {
        for (const int64_t stride : {low, share / low}) {
          if (share % low == 0 && suits({axis, stride})) return SamplePlace{axis, stride};
        }
      }
    }
    require(false);
    return std::nullopt;
  }

  /// Whether a value that depends on no sample has the same elements at each sample's place.
  bool is_uniform(ValueId value, SamplePlace place) const {
    constexpr int64_t kMostEvaluated = int64_t{1} << 20;
    const Node& node = graph_[value];
    if (place.axis < 0 || node.shape[place.axis] == 1) return true;
    if (node.shape[place.axis] % (place.stride * samples_) != 0) return false;
    if (const auto* view = node.as<View>(); view != nullptr && view->condition.empty()) {
      const Coordinates source = substitute(view->source, with_sample_variable(node.shape, place));
      if (std::ranges::none_of(source, [&](const Index& index) { return index.depends_on(node.rank()); })) return true;
    }
    if (!node.is_constant || element_count(node.shape) > kMostEvaluated) return false;
    const int64_t block =
        place.stride * element_count(std::span(node.shape).subspan(place.axis + 1)) * size_of(node.type);
    const Tensor tensor = evaluate_constant(graph_, value);
    const std::span bytes = tensor.bytes();
    for (int64_t start = 0; start < std::ssize(bytes); start += block) {
      if (!std::ranges::equal(bytes.subspan(start, block), bytes.subspan(start - start % (block * samples_), block))) {
        return false;
      }
    }
    return true;
  }

  const Graph& graph_;
  int64_t samples_;
  std::vector<Place> places_;
  Independence verdict_ = Independence::Proven;
};

/// The functions that a graph applies to its inputs, each with the distinct elements of a small constant beside them.
/// A model that computes with its batch's size, or branches on it, has other ones for another size.
std::set<std::pair<Function, std::set<std::string_view>>> arithmetic_of(const Graph& graph) {
  constexpr int64_t kMostElements = 4096;
  std::set<std::pair<Function, std::set<std::string_view>>> steps;
  for (const Node& node : graph.nodes) {
    if (node.is_constant || !node.is<Map>()) continue;
    steps.insert({node.as<Map>()->function, {}});
    for (const ValueId input : node.inputs) {
      const auto* constant = graph[input].as<Constant>();
      if (constant == nullptr || constant->tensor.size() > kMostElements) continue;
      const std::span bytes = constant->tensor.bytes();
      const size_t width = size_of(constant->tensor.type());
      std::set<std::string_view> elements;
      for (size_t at = 0; at < bytes.size(); at += width)
        elements.emplace(reinterpret_cast<const char*>(&bytes[at]), width);
      steps.emplace(node.as<Map>()->function, std::move(elements));
    }
  }
  return steps;
}

}  // namespace

Independence independence_of(const Graph& batch, int64_t samples, const Graph& single, const SampleAxes& axes) {
  if (batch.outputs.size() != axes.outputs.size() || single.outputs.size() != axes.outputs.size()) {
    return Independence::Unknown;
  }
  const Independence verdict = SampleTracker(batch, samples).follow(axes);
  if (verdict != Independence::Proven) return verdict;
  for (size_t which = 0; which < axes.outputs.size(); ++which) {
    Shape shape = single[single.outputs[which].value].shape;
    const int axis = axes.outputs[which];
    const bool is_row = axis < std::ssize(shape) && std::exchange(shape[axis], samples) == 1;
    if (!is_row || shape != batch[batch.outputs[which].value].shape) return Independence::Unknown;
  }
  return std::ranges::includes(arithmetic_of(single), arithmetic_of(batch)) ? verdict : Independence::Refuted;
}

}  // namespace infer
