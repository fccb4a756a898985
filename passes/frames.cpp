#include "passes/frames.hpp"

#include <algorithm>

namespace infer {
namespace {

/// Most vocoders have 120 or more. The steps of their first, large stage often become 64 samples, and are no frames.
constexpr int64_t kFewestSamplesInFrame = 100;

/// That of a convolution over one axis, and 0 for any other node.
int64_t length_of(const Node& node) { return node.is<Conv>() && node.rank() == 3 ? node.shape[2].typical() : 0; }

}  // namespace

std::vector<bool> leads_to_frames(const Graph& graph) {
  // The longest convolutions on the way to each value, and from it.
  std::vector<int64_t> before(graph.size());
  std::vector<int64_t> after(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    before[value] = length_of(graph[value]);
    for (const ValueId input : graph[value].inputs) before[value] = std::max(before[value], before[input]);
  }
  std::vector<bool> leads(graph.size());
  for (ValueId value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    // A network that starts from samples too does most of its work in the middle, and is left alone.
    const bool reads_frames = length_of(node) != 0 && before[value] * kFewestSamplesInFrame <= after[value];
    for (const ValueId input : node.inputs) {
      after[input] = std::max({after[input], after[value], length_of(node)});
      if (reads_frames || leads[value]) leads[input] = true;
    }
  }
  return leads;
}

}  // namespace infer
