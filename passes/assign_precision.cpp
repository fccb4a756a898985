#include <algorithm>

#include "passes/passes.hpp"

namespace infer {

Graph assign_precision(Graph graph, const PassOptions& options) {
  const Uses uses(graph);
  const auto is_kept = [&](ValueId value) {
    return options.keep_float && std::ranges::any_of(graph[value].origins, [&](int origin) {
             return options.keep_float(graph.origins[origin]);
           });
  };
  // Backwards, so that a kept node can claim its operands, through any views.
  std::vector<bool> feeds_kept(graph.size());
  for (ValueId value = graph.size(); value-- > 0;) {
    Node& node = graph[value];
    const bool kept = is_kept(value) || (feeds_kept[value] && node.is<View>());
    for (const ValueId input : node.inputs) feeds_kept[input] = feeds_kept[input] || kept;
    if (node.is_product() && is_byte(graph[node.inputs[0]].type)) node.precision = Precision::Int8;
    if (kept || node.is_constant || node.precision == Precision::Int8) continue;

    const bool is_half = node.type == DataType::F16 || options.precision == Precision::Int8;
    node.precision = is_half ? Precision::F16 : options.precision;
    const bool is_port = node.is<Input>() || uses.is_output(value);
    const bool is_unscaled = node.is(Function::Cast) && graph[node.inputs[0]].type == DataType::I32;
    if (node.type == DataType::F32 && node.precision == Precision::F16 && !is_port && !is_unscaled &&
        !feeds_kept[value]) {
      node.storage.type = DataType::F16;
    }
  }
  return graph;
}

}  // namespace infer
