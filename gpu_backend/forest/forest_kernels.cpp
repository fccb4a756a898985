#include "gpu_backend/forest/forest_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "embedded/forest.hpp"
#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/scalar.hpp"

namespace infer {
namespace {

constexpr int64_t kMostTotalsInLane = 16;

/// OWN(name)(row, column), which gives `width` neighbours in a row of a matrix as one vector.
std::string matrix_reader(const Problem& problem, std::string_view name, ValueId matrix, int width) {
  const Node& node = problem.graph[matrix];
  Emitter emitter(problem.graph, problem.region);
  SourceWriter& source = emitter.source();
  const Index row = source.variable("row", node.shape[0]);
  const Index first = width == 1 ? source.variable("column", node.shape[1]) : Index(0);
  Points points;
  for (int lane = 0; lane < width; ++lane) points.push_back({.position = {row, first + lane}});
  const Names names = emitter.values(matrix, points);
  return fmt::format("INLINE {0}{1} OWN({2})(INDEX row, {3}PARAMETERS) {{\n{4}  return ({0}{1})({5});\n}}\n",
                     compute_type(node.type), width == 1 ? "" : std::to_string(width), name,
                     width == 1 ? "INDEX column, " : "", source.text(), fmt::join(names, ", "));
}

void define_put(const Problem& problem, Snippet& snippet) {
  const Extents& shape = problem.graph[problem.region.root].shape;
  Emitter emitter(problem.graph, problem.region);
  SourceWriter& source = emitter.source();
  const Coordinates position{source.variable("row", shape[0]), source.variable("group", shape[1]),
                             source.variable("target", shape[2])};
  emitter.bind(problem.region.root, position, "total");
  emitter.store({{.position = position}});
  snippet.definitions["INDEX"] = source.index_type();
  snippet.text += fmt::format(
      "INLINE void OWN(put)(TOTAL total, INDEX row, INDEX group, INDEX target, PARAMETERS) {{\n{}}}\n", source.text());
}

GridKernel forest_kernel(const Problem& problem, int64_t group_size, bool is_staged) {
  const Node& root = problem.graph[problem.region.root];
  const Node& keys = problem.graph[root.inputs[0]];
  const Forest& forest = *root.as<Forest>();
  const int64_t targets = root.shape[2];
  const int64_t slices = ceil_div(targets, kMostTotalsInLane);

  Snippet snippet = snippet_with_operands(problem.graph, problem.region);
  snippet.define_size("ROWS", root.shape[0]);
  snippet.define("GROUPS", root.shape[1]);
  snippet.define("TARGETS", targets);
  snippet.define("SLICES", slices);
  snippet.define("SLICE", ceil_div(targets, slices));
  snippet.define("TREES", forest.trees);
  snippet.define("DEPTH", forest.depth);
  snippet.define("ABREAST", std::min<int64_t>(forest.trees, problem.device.kind == DeviceInfo::Kind::Cpu ? 8 : 4));
  snippet.define("GROUP_SIZE", group_size);
  snippet.define("STAGED_COLUMNS", is_staged ? int64_t{keys.shape[1]} : 0);
  snippet.definitions["KEY"] = compute_type(keys.type);
  snippet.definitions["RECORD"] = fmt::format("{}4", compute_type(keys.type));
  snippet.definitions["TOTAL"] = compute_type(root.type);
  snippet.definitions["IDENTITY"] = literal(root.type, identity_of({forest.function}, root.type));
  snippet.definitions["FOLD(left, right)"] =
      "(" + call(forest.function, root.type, root.type, std::array<std::string, 2>{"left", "right"}) + ")";
  snippet.text += matrix_reader(problem, "key", root.inputs[0], 1) +
                  matrix_reader(problem, "branch", root.inputs[1], 4) +
                  matrix_reader(problem, "vote", root.inputs[2], 1);
  define_put(problem, snippet);
  snippet.text += kForestSource;
  return {std::move(snippet), ceil_div(root.shape[0], group_size) * root.shape[1] * slices, group_size};
}

}  // namespace

std::vector<Configuration> forest_kernels(const Problem& problem) {
  const Node& root = problem.graph[problem.region.root];
  if (!root.is<Forest>()) return {};
  const DeviceInfo& device = problem.device;
  const Node& keys = problem.graph[root.inputs[0]];
  std::vector<Configuration> configurations;
  const auto offer = [&](int64_t size, bool is_staged) {
    configurations.push_back({.name = fmt::format("forest {} {}", is_staged ? "staged" : "direct", size),
                              .generate = [=](const Problem& ready) { return forest_kernel(ready, size, is_staged); }});
  };
  const int64_t row_bytes = int64_t{keys.shape[1]} * size_of(keys.type);
  for (const int64_t size : {256, 128, 64}) {
    if (size <= device.largest_work_group && size * row_bytes < device.local_memory_bytes) offer(size, true);
  }
  offer(std::min<int64_t>(64, device.largest_work_group), false);
  // A processor's cache holds the rows anyway.
  if (device.kind == DeviceInfo::Kind::Cpu) std::ranges::reverse(configurations);
  return configurations;
}

}  // namespace infer
