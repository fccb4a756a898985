#include "graph/analysis/image_norms.hpp"

#include <algorithm>
#include <set>

#include "graph/analysis/moments.hpp"

namespace infer {
namespace {

bool is_reshape(const Graph& graph, const Node& node) {
  const View* view = node.as<View>();
  if (view == nullptr || !view->condition.empty()) return false;
  const Extents& before = graph[node.inputs[0]].shape;
  return surely_equal(element_count(before), element_count(node.shape)) &&
         view->source == unflatten(flatten(coordinates_of(node.shape), node.shape), before);
}

bool sums_last_axes(const Node& node) {
  const Reduce* reduce = node.as<Reduce>();
  return reduce != nullptr && reduce->keep_axes && !reduce->axes.empty() && node.type == DataType::F32 &&
         !node.is_constant && reduce->axes[0] + std::ssize(reduce->axes) == node.rank();
}

/// As the sum of a product does whose depth is split.
bool adds_up_parts(const Graph& graph, const Node& node) {
  return node.is<Reduce>() && graph[node.inputs[0]].is<View>() && graph[node.inputs[0]].rank() == node.rank() + 1;
}

/// Whether such rows are whole images as they stand.
bool needs_no_reshape(const Graph& graph, const Node& sum) {
  return sum.rank() >= 3 && sum.as<Reduce>()->axes[0] <= 2 && follows_convolution(graph, sum.inputs[0]);
}

/// Finds the squares and the reshape. False if any other member is no map, or has a shape that no norm gives it.
bool assign_roles(const Graph& graph, ImageNorm& norm) {
  const Node& sum = graph[norm.sum];
  const Extents& rows = graph[sum.inputs[0]].shape;
  std::optional<ValueId> squares;
  for (const ValueId member : std::span(norm.members).subspan(1)) {
    const Node& node = graph[member];
    const auto is_before_reshape = [&](ValueId input) {
      return input < *norm.reshape && std::ranges::binary_search(norm.members, input);
    };
    if (norm.reshape) {
      if (!node.is<Map>() || !surely_same_shape(node.shape, graph[*norm.reshape].shape) ||
          std::ranges::any_of(node.inputs, is_before_reshape)) {
        return false;
      }
    } else if (!squares && sum_before_squares(graph, member) == norm.sum) {
      squares = member;
    } else if (is_reshape(graph, node) && surely_same_shape(graph[node.inputs[0]].shape, rows)) {
      norm.reshape = member;
    } else if (!node.is<Map>() || !(surely_same_shape(node.shape, rows) || surely_same_shape(node.shape, sum.shape))) {
      return false;
    }
  }
  norm.squares = squares.value_or(0);
  return squares && (norm.reshape || surely_same_shape(graph[norm.result].shape, rows));
}

std::optional<ImageNorm> as_image_norm(const Graph& graph, std::vector<ValueId> members) {
  ImageNorm norm{.sum = members.front(), .result = members.back(), .members = std::move(members)};
  const Extents& shape = graph[norm.result].shape;
  if (!assign_roles(graph, norm) || shape.size() < 3 || shape[1].is_open() || !surely_less(0, element_count(shape)))
    return std::nullopt;

  const Node& sum = graph[norm.sum];
  const Extent length = element_count(reduced_extents(*sum.as<Reduce>(), graph[sum.inputs[0]].shape));
  norm.pixels = element_count(std::span(shape).subspan(2));
  if (norm.pixels.typical() < kFewestNormPixels || !surely_multiple(length, norm.pixels)) return std::nullopt;
  const Extent channels = length / norm.pixels;
  if (channels.is_open() || !surely_multiple(shape[1], channels)) return std::nullopt;
  norm.group_channels = channels.typical();
  if (!norm.reshape && !needs_no_reshape(graph, sum)) return std::nullopt;
  return norm;
}

/// A layer norm of tokens may be followed by a reshape too.
bool is_of_tokens(const Graph& graph, const ImageNorm& norm) {
  const Node& rows = graph[graph[norm.sum].inputs[0]];
  return norm.reshape && (graph[norm.result].rank() == 3 || norm.group_channels == 1) &&
         !(rows.is<View>() && follows_convolution(graph, rows.inputs[0]));
}

}  // namespace

bool follows_convolution(const Graph& graph, ValueId value) {
  const auto keeps_axes = [](const Node& node) {
    const View* part = node.as<View>();
    if (part == nullptr) return node.is<Map>() || node.is<Concat>() || node.is<Reorder>();
    return std::ranges::equal(part->source, coordinates_of(node.shape),
                              [](const Index& source, const Index& own) { return (source - own).is_constant(); });
  };
  while (keeps_axes(graph[value])) value = graph[value].inputs[0];
  if (adds_up_parts(graph, graph[value])) value = graph[graph[value].inputs[0]].inputs[0];
  return graph[value].is<Conv>();
}

std::optional<ImageNorm> image_norm_from(const Graph& graph, const Uses& uses, ValueId sum) {
  // Far more than any norm has, and few enough for one kernel's arguments.
  constexpr size_t kMostMembers = 20;
  if (!sums_last_axes(graph[sum])) return std::nullopt;
  std::vector members{sum};
  std::set<ValueId> waiting;
  while (members.size() < kMostMembers && !uses.is_output(members.back())) {
    waiting.insert(uses.readers(members.back()).begin(), uses.readers(members.back()).end());
    if (waiting.empty()) break;
    members.push_back(waiting.extract(waiting.begin()).value());
    if (!waiting.empty()) continue;
    if (std::optional<ImageNorm> norm = as_image_norm(graph, members); norm && !is_of_tokens(graph, *norm)) return norm;
  }
  return std::nullopt;
}

std::optional<ImageNorm> image_norm_in(const Graph& graph, const Region& region) {
  if (!region.products.empty() || region.reductions.size() < 2 || !sums_last_axes(graph[region.reductions.end()[-2]]))
    return std::nullopt;
  const ValueId sum = region.reductions.end()[-2];
  std::vector<ValueId> members = members_after(graph, region, {sum});
  members.insert(members.begin(), sum);
  return as_image_norm(graph, std::move(members));
}

}  // namespace infer
