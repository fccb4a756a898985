#include <algorithm>
#include <limits>

#include "importer/operators/control/iteration.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// Only the branch that is taken is imported.
Items branch(const OnnxNode& node) { return node.run(holds(node, node.input(0)) ? "then_branch" : "else_branch", {}); }

/// How many of its body's outputs, those from `first` on, a loop keeps from every step.
size_t kept_outputs(const OnnxNode& node, size_t first) {
  const size_t count = node.graph("body").outputs.size();
  if (count < first) throw ModelError("its body gives {} outputs, but needs {}", count, first);
  return count - first;
}

/// One of those outputs, with the steps along a new first axis.
Value stacked(const OnnxNode& node, const IterationResult& result, size_t which) {
  if (!result.kept[which].empty()) return concat(result.kept[which], 0);
  const PortDeclaration& port = node.graph("body").outputs[result.state.size() + which];
  Extents shape{0};
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>{}))
    shape.push_back(dimension.extent.value_or(0));
  return filled(node.builder(), port.type, shape, 0.0);
}

Items loop(const OnnxNode& node) {
  // The condition, then the carried values.
  Items start{node.optional_input(1).value_or(node.builder().scalar(DataType::Bool, 1.0))};
  for (size_t which = 2; which < node.items().size(); ++which) start.push_back(node.items()[which]);
  const auto step = [&](Value counter, Items arguments) {
    arguments.emplace(arguments.begin(), counter);
    return node.run("body", arguments);
  };
  const IterationResult result = iterate(node, {.steps = node.read_size(0, std::numeric_limits<int64_t>::max()),
                                                .has_condition = node.has_input(1),
                                                .state = start,
                                                .kept = kept_outputs(node, start.size()),
                                                .step = step});
  Items outputs(result.state.begin() + 1, result.state.end());
  for (size_t which = 0; which < result.kept.size(); ++which) outputs.emplace_back(stacked(node, result, which));
  return outputs;
}

/// An entry of a list whose entries are all 0 if it is missing.
int64_t entry(const OnnxNode& node, std::string_view list, size_t which) {
  return node.has(list) ? node.integers(list).at(which) : 0;
}

/// `operands` are the states, then the tensors to scan.
Items scan_one(const OnnxNode& node, const std::vector<Value>& operands) {
  const int64_t scanned = node.count("num_scan_inputs");
  if (scanned > std::ssize(operands)) throw ModelError("it scans {} inputs, but has {}", scanned, operands.size());
  const Items start(operands.begin(), operands.end() - scanned);
  std::vector<Value> series(operands.end() - scanned, operands.end());
  for (size_t which = 0; Value & x : series) {
    x = move_axis(x, resolve_axis(entry(node, "scan_input_axes", which), x.rank()), 0);
    if (entry(node, node.opset() < 9 ? "directions" : "scan_input_directions", which++) != 0) x = flip(x, 0);
    if (x.extent(0) != series[0].extent(0)) throw ModelError("the scanned inputs differ in length");
  }
  const auto step = [&](Value counter, Items arguments) {
    for (const Value& x : series) arguments.emplace_back(pick_step(x, 0, counter));
    return node.run("body", arguments);
  };
  const IterationResult result = iterate(
      node, {.steps = series[0].extent(0), .state = start, .kept = kept_outputs(node, start.size()), .step = step});
  Items outputs = result.state;
  for (size_t which = 0; which < result.kept.size(); ++which) {
    Value y = stacked(node, result, which);
    if (entry(node, "scan_output_directions", which) != 0) y = flip(y, 0);
    outputs.emplace_back(move_axis(y, 0, resolve_axis(entry(node, "scan_output_axes", which), y.rank())));
  }
  return outputs;
}

Items scan(const OnnxNode& node) {
  if (node.opset() >= 9) return scan_one(node, node.inputs());
  // Opset 8 has a batch axis in front of everything.
  const std::vector<int64_t> lengths = node.read_list("sequence_lens", 0);
  const size_t states = node.items().size() - 1 - node.count("num_scan_inputs");
  std::vector<Sequence> samples(node.output_count());
  for (int64_t sample = 0; sample < node.input(1).extent(0); ++sample) {
    node.unroll(1);
    std::vector<Value> operands;
    for (size_t which = 1; which < node.items().size(); ++which) operands.push_back(pick(node.input(which), 0, sample));
    const int64_t longest = operands.back().extent(0);
    const int64_t length = lengths.empty() ? Extent(longest) : bounded(lengths.at(sample), "sequence_lens", 0);
    for (size_t which = states; which < operands.size(); ++which)
      operands[which] = slice(operands[which], 0, 0, length);
    const Items results = scan_one(node, operands);
    for (size_t which = 0; which < samples.size(); ++which) {
      const Value result = as_tensor(results.at(which));
      samples[which].push_back(which < states ? result : pad_axis(result, 0, 0, longest - length, 0.0));
    }
  }
  Items results;
  for (const Sequence& output : samples) results.emplace_back(stack(output, 0));
  return results;
}

Items sequence_map(const OnnxNode& node) {
  std::vector<Sequence> outputs(kept_outputs(node, 0));
  for (size_t element = 0; element < as_sequence(node.item(0)).size(); ++element) {
    Items arguments;
    for (const Item& item : node.items()) {
      const auto* sequence = std::get_if<Sequence>(&item);
      arguments.push_back(sequence != nullptr ? sequence->at(element) : item);
    }
    for (size_t which = 0; const Item& item : node.run("body", arguments)) outputs[which++].push_back(as_tensor(item));
  }
  return {outputs.begin(), outputs.end()};
}

}  // namespace

OperatorTable control_flow_operators() {
  return {
      {"If", branch, {1, "else_branch then_branch"}},
      {"Loop", loop, {kVariadic, "body"}},
      {"Scan",
       scan,
       {kVariadic,
        "body directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
        "scan_output_directions"}},
      {"SequenceMap", sequence_map, {kVariadic, "body"}},
  };
}

}  // namespace infer
