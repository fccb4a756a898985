// The kernel that holds a recurrent layer's weights for all steps takes its units in blocks, and any other needs a
// launch for each step. Units without weights, biases or a first state stay zero in every kind of cell.

#include "graph/builder/views.hpp"
#include "passes/padded_runs.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {

Graph pad_cells(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](Value copy, ValueId original) {
    if (!graph[original].is<Recurrence>() || copy.extent(-1).is_open()) return copy;
    const Run units{copy.extent(-1), round_up(copy.extent(-1), target.unit_multiple(graph, original))};
    if (units.padded == units.length) return copy;
    const auto padded = [&](size_t which) {
      return with_zeros(copy.input(which), copy.input(which).rank() - 1, units);
    };
    const Value all =
        resized(copy, {padded(0), with_zeros(padded(1), 1, units), padded(2), padded(3), copy.input(4)}, units.padded);
    return slice(all, all.rank() - 1, 0, units.length);
  });
}

}  // namespace infer
