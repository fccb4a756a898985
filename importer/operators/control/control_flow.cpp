#include <algorithm>
#include <limits>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// Only the branch that is taken is imported, and loops are unrolled.

namespace infer {
namespace {

bool holds(const OnnxNode& node, Value condition) { return to_integer(node.read(reshape(condition, {})).at(0)) != 0; }

Items branch(const OnnxNode& node) { return node.run(holds(node, node.input(0)) ? "then_branch" : "else_branch", {}); }

/// A loop's body, whose outputs from `first` on are kept from every step.
class Body {
 public:
  Body(const OnnxNode& node, size_t first) : node_(node), first_(first), declared_(node.graph("body").outputs) {
    if (declared_.size() < first) throw ModelError("its body gives {} outputs, but needs {}", declared_.size(), first);
    kept_.resize(declared_.size() - first);
  }

  /// Gives the outputs before `first`.
  Items step(const Items& arguments) {
    Items results = node_.run("body", arguments);
    for (size_t which = 0; which < kept_.size(); ++which) kept_[which].push_back(as_tensor(results[first_ + which]));
    results.resize(first_);
    return results;
  }

  const std::vector<Sequence>& kept() const { return kept_; }

  /// One kept output, with the steps along a new first axis.
  Value stacked(size_t which) const {
    if (!kept_[which].empty()) return stack(kept_[which], 0);
    const PortDeclaration& port = declared_[first_ + which];
    Shape shape{0};
    for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>{}))
      shape.push_back(dimension.extent.value_or(0));
    return filled(node_.builder(), port.type, shape, 0.0);
  }

 private:
  const OnnxNode& node_;
  size_t first_;
  const std::vector<PortDeclaration>& declared_;
  std::vector<Sequence> kept_;
};

Items loop(const OnnxNode& node) {
  Builder& builder = node.builder();
  const int64_t trips = node.read_integer(0, std::numeric_limits<int64_t>::max());
  // The condition, then the carried values.
  Items state{node.optional_input(1).value_or(builder.scalar(DataType::Bool, 1.0))};
  for (size_t which = 2; which < node.items().size(); ++which) state.push_back(node.items()[which]);
  Body body(node, state.size());
  for (int64_t trip = 0; trip < trips && (!node.has_input(1) || holds(node, as_tensor(state[0]))); ++trip) {
    state.emplace(state.begin(), builder.scalar(DataType::I64, trip));
    state = body.step(state);
  }
  state.erase(state.begin());
  for (size_t which = 0; which < body.kept().size(); ++which) state.emplace_back(body.stacked(which));
  return state;
}

/// An entry of a list whose entries are all 0 if it is missing.
int64_t entry(const OnnxNode& node, std::string_view list, size_t which) {
  return node.has(list) ? node.integers(list).at(which) : 0;
}

/// `operands` are the states, then the tensors to scan.
Items scan_one(const OnnxNode& node, const std::vector<Value>& operands) {
  const int64_t scanned = node.count("num_scan_inputs");
  if (scanned > std::ssize(operands)) throw ModelError("it scans {} inputs, but has {}", scanned, operands.size());
  Items state(operands.begin(), operands.end() - scanned);
  std::vector<Value> series(operands.end() - scanned, operands.end());
  for (size_t which = 0; Value & x : series) {
    x = move_axis(x, resolve_axis(entry(node, "scan_input_axes", which), x.rank()), 0);
    if (entry(node, node.opset() < 9 ? "directions" : "scan_input_directions", which++) != 0) x = flip(x, 0);
    if (x.extent(0) != series[0].extent(0)) throw ModelError("the scanned inputs differ in length");
  }
  Body body(node, state.size());
  for (int64_t step = 0; step < series[0].extent(0); ++step) {
    for (const Value& x : series) state.emplace_back(pick_step(x, 0, step));
    state = body.step(state);
  }
  for (size_t which = 0; which < body.kept().size(); ++which) {
    const Value y =
        entry(node, "scan_output_directions", which) != 0 ? flip(body.stacked(which), 0) : body.stacked(which);
    state.emplace_back(move_axis(y, 0, resolve_axis(entry(node, "scan_output_axes", which), y.rank())));
  }
  return state;
}

Items scan(const OnnxNode& node) {
  if (node.opset() >= 9) return scan_one(node, node.inputs());
  // Opset 8 has a batch axis in front of everything.
  if (node.has_input(0)) throw ModelError("sequence_lens is not supported. Convert the model to opset 9 or later");
  std::vector<Sequence> samples(node.output_count());
  for (int64_t sample = 0; sample < node.input(1).extent(0); ++sample) {
    node.unroll(1);
    std::vector<Value> operands;
    for (size_t which = 1; which < node.items().size(); ++which) operands.push_back(pick(node.input(which), 0, sample));
    const Items results = scan_one(node, operands);
    for (size_t which = 0; which < samples.size(); ++which) samples[which].push_back(as_tensor(results.at(which)));
  }
  Items results;
  for (const Sequence& output : samples) results.emplace_back(stack(output, 0));
  return results;
}

Items sequence_map(const OnnxNode& node) {
  Body body(node, 0);
  for (size_t element = 0; element < as_sequence(node.item(0)).size(); ++element) {
    Items arguments;
    for (const Item& item : node.items()) {
      const auto* sequence = std::get_if<Sequence>(&item);
      arguments.push_back(sequence != nullptr ? sequence->at(element) : item);
    }
    body.step(arguments);
  }
  return {body.kept().begin(), body.kept().end()};
}

}  // namespace

OperatorTable control_flow_operators() {
  return {
      {"If", branch},
      {"Loop", loop},
      {"Scan", scan},
      {"SequenceMap", sequence_map},
  };
}

}  // namespace infer
