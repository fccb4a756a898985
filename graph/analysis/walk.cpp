#include "graph/analysis/walk.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "graph/analysis/contraction.hpp"
#include "graph/analysis/image_norms.hpp"

namespace infer {
namespace {

constexpr int64_t kRuns = 4;
constexpr int64_t kSampleSize = kRuns * kRunLength;
constexpr double kWasteOfPatches = 1.25;
/// About the rows or columns of a tile, which reads its operands once.
constexpr int64_t kTileExtent = 128;

Index sample() { return Index::variable(0, kSampleSize); }
/// The sample as runs: an element's place in its run, and that run's number. Both start again at `extent`.
Index along_run(Extent extent) { return sample() % kRunLength % std::max<int64_t>(extent.typical(), 1); }
Index across_runs(Extent extent) { return sample() / kRunLength % std::max<int64_t>(extent.typical(), 1); }

double count_of(const Node& node) { return static_cast<double>(element_count(node.shape).typical()); }

/// Moves a walk on to `value`, at `source` of each of its positions.
Walk moved(const Graph& graph, Walk walk, ValueId value, Coordinates source) {
  const Shape shape = graph[value].shape.typical();
  for (Index& index : source) index = index.typical();
  walk.value = value;
  for (std::vector<int64_t>& position : walk.positions) {
    std::vector<int64_t> next(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      // Padding lies outside the shape, but must not lead so far that offsets overflow.
      next[axis] = std::clamp(source[axis].evaluate(position), -kSampleSize, shape[axis] + kSampleSize);
    }
    position = std::move(next);
  }
  return walk;
}

/// `position` is in terms of the `sample`.
Walk sampled(const Graph& graph, ValueId value, const Coordinates& position, double elements) {
  Walk walk{.elements = elements};
  for (int64_t element = 0; element < kSampleSize; ++element) walk.positions.push_back({element});
  return moved(graph, std::move(walk), value, position);
}

/// Runs of neighbouring columns, which in a convolution go on from group to group.
Coordinates sample_of_results(const Graph& graph, ValueId product) {
  const Contraction problem(graph, product);
  Coordinates position = problem.result(0, across_runs(problem.rows()), 0);
  position[problem.column_axis()] = along_run(graph[product].shape[problem.column_axis()]);
  return position;
}

Coordinates gathered_position(const Graph& graph, const Node& gather, const Coordinates& result) {
  Coordinates position;
  for (size_t operand = 1; const std::optional<Index>& index : gather.as<Gather>()->source) {
    if (index) {
      position.push_back(index->substitute(result));
    } else {
      // A coordinate that comes from data moves on whenever the indices do, and by a whole run.
      const Extents& indices = graph[gather.inputs[operand++]].shape;
      position.push_back(flatten(broadcast_position(result, indices), indices) * kRunLength);
    }
  }
  return position;
}

Walk into_operand(const Graph& graph, Walk walk, size_t operand) {
  const Node& node = graph[walk.value];
  const ValueId input = node.inputs[operand];
  if (const View* view = node.as<View>()) return moved(graph, std::move(walk), input, view->source);
  // A cache serves the repeats of what a map broadcasts.
  if (node.is<Concat>() || node.is<Map>()) walk.elements *= count_of(graph[input]) / count_of(node);
  const bool is_gathered = node.is<Gather>() && operand == 0;
  if (node.is<Concat>() || (!is_gathered && surely_same_shape(graph[input].shape, node.shape))) {
    walk.value = input;
    return walk;
  }
  const Coordinates result = coordinates_of(node.shape);
  return moved(graph, std::move(walk), input,
               is_gathered ? gathered_position(graph, node, result) : broadcast_position(result, graph[input].shape));
}

/// Goes back from some walks as far as stored values, but through `root`. A value keeps the first walk to reach it.
std::vector<Walk> follow(const Graph& graph, const std::vector<Walk>& starts, std::optional<ValueId> root) {
  std::map<ValueId, Walk, std::greater<>> waiting;
  for (const Walk& walk : starts) waiting.emplace(walk.value, walk);
  std::vector<Walk> stored;
  while (!waiting.empty()) {
    Walk walk = std::move(waiting.extract(waiting.begin()).mapped());
    const Node& node = graph[walk.value];
    if (element_count(node.shape) == 0) continue;
    if (node.is_stored && walk.value != root) {
      stored.push_back(std::move(walk));
    } else if (node.is<Map>() || node.is<View>() || node.is<Concat>() || node.is<Gather>() || node.is<Reorder>()) {
      for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
        waiting.emplace(node.inputs[operand], into_operand(graph, walk, operand));
      }
    }
  }
  return stored;
}

/// The root's walk, and then those of the reductions' operands.
std::vector<Walk> walks_of_rows(const Graph& graph, const Region& region, const Layout& layout) {
  const Node& first = graph[region.reductions[0]];
  const Reduce& reduce = *first.as<Reduce>();
  const Shape extents = reduced_extents(reduce, graph[first.inputs[0]].shape).typical();
  const Shape rows = first.shape.typical();
  const int64_t length = element_count(extents);
  std::vector walks{walk_in_order(graph, region.root, layout)};
  if (length == 0) return walks;

  Coordinates position;
  if (graph[region.root].shape != first.shape) {
    position = reduce_position(reduce, Coordinates(first.rank()), unflatten(sample() % length, extents));
    walks[0] = sampled(graph, region.root, position, walks[0].elements);
  } else if (length <= kSampleSize) {
    const Coordinates results = layout.position(rows, along_run(layout.size(rows)));
    position = reduce_position(reduce, results, unflatten(across_runs(length), extents));
  } else {
    return walks;
  }
  for (const ValueId reduction : region.reductions) {
    const ValueId operand = graph[reduction].inputs[0];
    walks.push_back(sampled(graph, operand, position, count_of(graph[operand])));
  }
  return walks;
}

}  // namespace

double traffic(const Graph& graph, const Walk& walk, const Layout& layout) {
  const Node& node = graph[walk.value];
  if (walk.elements == 0) return 0;
  const Extents shape = node.shape.typical();
  const Index offset = layout.offset(shape, coordinates_of(shape));
  std::array<int64_t, kSampleSize> runs{};
  // A shift rounds down, also before the start.
  std::ranges::transform(walk.positions, runs.begin(), [&](const auto& position) {
    return offset.evaluate(position) >> std::countr_zero<uint64_t>(kRunLength);
  });
  std::ranges::sort(runs);
  const auto distinct = static_cast<double>(std::ranges::unique(runs).begin() - runs.begin());
  return walk.elements * static_cast<double>(size_of(node.storage.type)) * std::min(distinct / kRuns, walk.most_waste);
}

double traffic(const Graph& graph, const std::vector<Walk>& walks) {
  double bytes = 0;
  for (const Walk& walk : walks) bytes += traffic(graph, walk, graph[walk.value].storage.layout);
  return bytes;
}

Walk walk_in_order(const Graph& graph, ValueId value, const Layout& layout) {
  const Node& node = graph[value];
  const Extents shape = node.shape.typical();
  const int64_t size = layout.size(shape);
  const Coordinates position = size == 0 ? Coordinates(node.rank()) : layout.position(shape, sample() % size);
  Walk walk = sampled(graph, value, position, count_of(node));
  walk.most_waste = kWasteOfPatches;
  return walk;
}

Walk walk_of_operand(const Graph& graph, ValueId product, size_t operand) {
  const Contraction problem(graph, product);
  const ValueId value = graph[product].inputs[operand];
  const double products = count_of(graph[product]) * static_cast<double>(problem.depth().typical());
  if (products == 0) return sampled(graph, value, Coordinates(graph[value].rank()), 0);

  if (operand == 1) {
    const Coordinates results = problem.result(0, 0, along_run(problem.columns()));
    return sampled(graph, value, problem.factors(results, across_runs(problem.depth())).right,
                   products / static_cast<double>(std::min(problem.rows().typical(), kTileExtent)));
  }
  // With too few columns for a tile, as in a depthwise convolution, a kernel takes several groups at once.
  const bool spans_groups = graph[product].is<Conv>() && problem.batches() > 1 && problem.columns() < kRunLength;
  const Contraction::Factors factors =
      spans_groups ? problem.factors(sample_of_results(graph, product), 0)
                   : problem.factors(problem.result(0, across_runs(problem.rows()), 0), along_run(problem.depth()));
  return sampled(graph, value, factors.left,
                 products / static_cast<double>(std::min(problem.columns().typical(), kTileExtent)));
}

std::vector<Walk> stored_walks(const Graph& graph, const Walk& walk) { return follow(graph, {walk}, std::nullopt); }

RegionWalks walks_of(const Graph& graph, const Region& region, const Layout& root_layout) {
  const Node& root = graph[region.root];
  std::vector<Walk> starts;
  if (element_count(root.shape) == 0 || (region.products.empty() && region.reductions.empty())) {
    starts = {walk_in_order(graph, region.root, root_layout)};
  } else if (image_norm_in(graph, region)) {
    Coordinates position(root.rank());
    position[1] = along_run(root.shape[1]);
    position.back() = across_runs(root.shape.back());
    starts = {sampled(graph, region.root, position, count_of(root))};
  } else if (region.products.empty()) {
    starts = walks_of_rows(graph, region, root_layout);
  } else {
    starts = {sampled(graph, region.root, sample_of_results(graph, region.products.back()), count_of(root))};
  }
  return {starts[0], follow(graph, starts, region.root)};
}

}  // namespace infer
