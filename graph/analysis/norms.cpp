#include "graph/analysis/norms.hpp"

#include <algorithm>
#include <utility>

#include "graph/analysis/moments.hpp"
#include "graph/analysis/region.hpp"

namespace infer {

std::optional<Norm> match_norm(const Graph& graph, ValueId root) {
  Norm norm{};
  ValueId value = root;
  const auto skip_casts = [&] {
    const auto is_half_or_float = [&](ValueId one) {
      return graph[one].type == DataType::F16 || graph[one].type == DataType::F32;
    };
    while (graph[value].is(Function::Cast) && is_half_or_float(graph[value].inputs[0])) value = graph[value].inputs[0];
  };
  for (const auto& [function, vector] : {std::pair(Function::Add, &norm.shift), {Function::Multiply, &norm.gain}}) {
    skip_casts();
    if (!graph[value].is(function) || !is_row_vector(graph[graph[value].inputs[1]], graph[root])) continue;
    *vector = graph[value].inputs[1];
    value = graph[value].inputs[0];
  }
  skip_casts();
  const Node& scaled = graph[value];
  if (scaled.type != DataType::F32 || (!scaled.is(Function::Multiply) && !scaled.is(Function::Divide))) return {};
  norm.scaling = scaled.as<Map>()->function;
  norm.factor = scaled.inputs[1];
  norm.standardized = value;
  norm.centres = is_centred_row(graph, scaled.inputs[0]);
  norm.rows = before_widening(graph, norm.centres ? graph[scaled.inputs[0]].inputs[0] : scaled.inputs[0]);

  Extents one_column = graph[root].shape;
  one_column.back() = 1;
  const std::vector<ValueId> sums = region_of(graph, root).reductions;
  const auto is_of_rows = [&](ValueId sum) {
    const std::optional<RowMoment> moment = row_moment(graph, sum);
    return moment && moment->rows == norm.rows;
  };
  const bool matches = !sums.empty() && std::ranges::all_of(sums, is_of_rows) &&
                       surely_same_shape(graph[norm.factor].shape, one_column) &&
                       surely_same_shape(graph[norm.rows].shape, graph[root].shape);
  return matches ? std::optional(norm) : std::nullopt;
}

bool is_row_vector(const Node& vector, const Node& rows) {
  return vector.is_constant && vector.rank() > 0 && surely_equal(element_count(vector.shape), rows.shape.back()) &&
         surely_equal(vector.shape.back(), rows.shape.back());
}

}  // namespace infer
