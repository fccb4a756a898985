#include <algorithm>

#include "graph/builder/quantization.hpp"
#include "importer/operators/control/iteration.hpp"
#include "importer/operators/families.hpp"
#include "importer/operators/math/activation.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

// Opset 1 misspells its own default direction.
constexpr std::string_view kRecurrentAttributes =
    "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional|foward hidden_size "
    "layout "
    "output_sequence";

// Among the inputs.
constexpr size_t kLengths = 4;
constexpr size_t kFirstState = 5;
constexpr size_t kPeepholes = 7;

/// [batch, hidden] tensors: the output, then an LSTM's cell.
using State = std::vector<Value>;

/// One direction of a recurrent layer.
class Cell {
 public:
  Cell(const OnnxNode& node, int direction, const std::vector<std::string>& default_activations)
      : node_(node),
        direction_(direction),
        hidden_(node.input(2, 3).extent(2)),
        recurrence_(transposed(own(2))),
        activations_(node.texts("activations")),
        first_activation_(direction * default_activations.size()) {
    if (activations_.empty()) activations_ = default_activations;
    if (activations_.size() == default_activations.size()) first_activation_ = 0;
  }

  const OnnxNode& node() const { return node_; }
  /// This direction's part of an input.
  Value own(size_t input) const { return pick(node_.input(input), 0, direction_); }
  /// The columns of `count` gates from `first` on.
  Value gates(Value all, int first, int count = 1) const {
    return slice(all, all.rank() - 1, first * hidden_, count * hidden_);
  }

  /// What the input gives all the gates at all steps.
  Value project(Value x) const { return plus(matmul(x, transposed(own(1))), bias(0)); }
  /// What an earlier output gives some gates.
  Value recur(Value output, int first, int count) {
    // Every step shares one view of the weights, so that they are reordered once.
    if (!parts_.contains(first)) {
      const std::optional<Value> added = bias(1);
      parts_.emplace(first, std::pair(gates(recurrence_, first, count),
                                      added ? std::optional(gates(*added, first, count)) : added));
    }
    return plus(matmul(output, parts_.at(first).first), parts_.at(first).second);
  }

  Value activate(int which, Value x) const {
    const std::vector<double> all_alphas = node_.reals("activation_alpha");
    const std::vector<double> all_betas = node_.reals("activation_beta");
    std::span<const double> alphas = all_alphas;
    std::span<const double> betas = all_betas;
    // The activations before it have the first claim on the parameters.
    const size_t place = first_activation_ + which;
    for (size_t earlier = 0; earlier < place && !(alphas.empty() && betas.empty()); ++earlier) {
      infer::activate(activations_.at(earlier), x, alphas, betas);
    }
    return infer::activate(activations_.at(place), x, alphas, betas);
  }
  Value gate(int activation, Value x) const {
    return activate(activation, node_.has("clip") ? clamp(x, -node_.real("clip"), node_.real("clip")) : x);
  }

 private:
  /// The half of the biases that goes with the input (0) or with the recurrence (1).
  std::optional<Value> bias(int half) const {
    const int64_t size = recurrence_.extent(1);
    return node_.has_input(3) ? std::optional(slice(own(3), 0, half * size, size)) : std::nullopt;
  }

  const OnnxNode& node_;
  int direction_;
  int64_t hidden_;
  Value recurrence_;
  std::vector<std::string> activations_;
  size_t first_activation_;
  std::map<int, std::pair<Value, std::optional<Value>>> parts_;
};

State simple_step(Cell& cell, Value x, const State& state) { return {cell.gate(0, x + cell.recur(state[0], 0, 1))}; }

State gru_step(Cell& cell, Value x, const State& state) {
  const bool resets_after = cell.node().flag("linear_before_reset");
  const Value earlier = cell.recur(state[0], 0, resets_after ? 3 : 2);
  const Value update = cell.gate(0, cell.gates(x, 0) + cell.gates(earlier, 0));
  const Value reset = cell.gate(0, cell.gates(x, 1) + cell.gates(earlier, 1));
  const Value memory = resets_after ? reset * cell.gates(earlier, 2) : cell.recur(reset * state[0], 2, 1);
  return {(1 - update) * cell.gate(1, cell.gates(x, 2) + memory) + update * state[0]};
}

State lstm_step(Cell& cell, Value x, const State& state) {
  const Value sums = x + cell.recur(state[0], 0, 4);
  const auto gate = [&](int which, Value memory) {
    const Value total = cell.gates(sums, which);
    return cell.gate(
        0, cell.node().has_input(kPeepholes) ? total + cell.gates(cell.own(kPeepholes), which) * memory : total);
  };
  const Value input = gate(0, state[1]);
  const Value forget = cell.node().flag("input_forget") ? 1 - input : gate(2, state[1]);
  const Value memory = forget * state[1] + input * cell.gate(1, cell.gates(sums, 3));
  return {gate(1, memory) * cell.activate(2, memory), memory};
}

struct Kind {
  State (*step)(Cell&, Value, const State&);
  size_t states;
  int gates;
  std::vector<std::string> activations;
};

/// Swaps the first two axes of a layer that has its batch in front.
Value time_major(const OnnxNode& node, Value x) { return node.flag("layout") ? move_axis(x, 1, 0) : x; }

/// The output of every step, then the last state.
std::vector<Value> run_direction(const OnnxNode& node, const Kind& kind, int direction, bool backwards) {
  Cell cell(node, direction, kind.activations);
  const Value x = cell.project(time_major(node, node.input(0, 3)));
  const Value zeros = filled(node.builder(), x.type(), {x.extent(1), node.input(2).extent(2)}, 0.0);
  Items start;
  for (size_t input = kFirstState; input < kFirstState + kind.states; ++input) {
    start.emplace_back(node.has_input(input) ? pick(time_major(node, node.input(input, 3)), 0, direction) : zeros);
  }
  // [steps, batch, hidden]: whether a sample lasts until a step.
  std::optional<Value> lasts;
  if (node.has_input(kLengths)) {
    const Value lengths = append_axes(cast(node.input(kLengths, 1), DataType::I64), 1);
    lasts =
        broadcast(less(positions(node.builder(), x.shape(), 0), lengths), {x.extent(0), x.extent(1), zeros.extent(1)});
  }

  const Extent steps = x.extent(0);
  const auto step = [&](Value counter, const Items& state) {
    node.unroll(1);
    const Value place = backwards ? node.builder().size(DataType::I64, steps - 1) - counter : counter;
    const State earlier = tensors_of(state);
    Items results;
    for (size_t which = 0; const Value next : kind.step(cell, pick_step(x, 0, place), earlier)) {
      results.emplace_back(lasts ? where(pick_step(*lasts, 0, place), next, earlier[which++]) : next);
    }
    results.push_back(results[0]);
    return results;
  };
  IterationResult result = iterate(node, {.steps = steps, .state = start, .kept = 1, .step = step});

  Sequence& pieces = result.kept[0];
  if (backwards) {
    std::ranges::reverse(pieces);
    for (Value& piece : pieces) piece = flip(piece, 0);
  }
  const Value all = steps == 0 ? slice(insert_axis(zeros, 0), 0, 0, 0) : concat(pieces, 0);
  std::vector<Value> outputs = tensors_of(result.state);
  outputs.insert(outputs.begin(), lasts ? where(*lasts, all, 0) : all);
  return outputs;
}

/// The operator's results with the time first, made of each step's own operations.
std::vector<Value> run_in_steps(const OnnxNode& node, const Kind& kind, std::string_view direction) {
  std::vector<std::vector<Value>> runs{run_direction(node, kind, 0, direction == "reverse")};
  if (direction == "bidirectional") runs.push_back(run_direction(node, kind, 1, true));
  std::vector<Value> results;
  for (size_t which = 0; which <= kind.states; ++which) {
    std::vector<Value> parts;
    for (const std::vector<Value>& run : runs) parts.push_back(run[which]);
    // The directions come just before the batch.
    results.push_back(stack(parts, parts[0].rank() - 2));
  }
  return results;
}

/// Whether it has the cell that frameworks write, and enough steps to gain from a kernel for all of them.
bool is_usual_layer(const OnnxNode& node, const Kind& kind) {
  const std::vector<std::string> activations = node.texts("activations");
  for (size_t which = 0; which < activations.size(); ++which) {
    if (activations[which] != kind.activations[which % kind.activations.size()]) return false;
  }
  const Value x = time_major(node, node.input(0, 3));
  return x.type() == DataType::F32 && !node.has("clip") && x.extent(0) > 1 && x.size() > 0 &&
         node.input(2, 3).size() > 0 && (kind.gates != 3 || node.flag("linear_before_reset")) &&
         (kind.gates != 4 || (!node.flag("input_forget") && !node.has_input(kPeepholes)));
}

/// The same results from one Recurrence.
std::vector<Value> run_at_once(const OnnxNode& node, const Kind& kind, std::string_view direction) {
  Builder& builder = node.builder();
  const Value x = time_major(node, node.input(0, 3));
  const Extent steps = x.extent(0);
  const Extent samples = x.extent(1);
  const Extent directions = direction == "bidirectional" ? 2 : 1;
  const Extent hidden = node.input(2, 3).extent(2);
  const Extent columns = hidden * kind.gates;

  Value given = matmul(x, transposed(merge_axes(node.input(1, 3), 0, 2)));
  Value late_bias = filled(builder, x.type(), {directions, hidden}, 0.0);
  if (node.has_input(3)) {
    Value recurrent = slice(node.input(3, 2), 1, columns, columns);
    // A GRU resets its last gate's bias along with the sums.
    if (kind.gates == 3) {
      late_bias = slice(recurrent, 1, 2 * hidden, hidden);
      recurrent = pad_axis(slice(recurrent, 1, 0, 2 * hidden), 1, 0, hidden, 0.0);
    }
    given = given + reshape(slice(node.input(3), 1, 0, columns) + recurrent, {directions * columns});
  }
  std::vector<Value> states;
  for (size_t input = kFirstState; input < kFirstState + kind.states; ++input) {
    states.push_back(node.has_input(input) ? move_axis(time_major(node, node.input(input, 3)), 1, 0)
                                           : filled(builder, x.type(), {samples, directions, hidden}, 0.0));
  }
  const Value lengths = node.has_input(kLengths) ? cast(node.input(kLengths, 1), DataType::I64)
                                                 : filled(builder, DataType::I64, {samples}, highest(DataType::I64));
  const Value all = builder.add(Recurrence{kind.gates, direction == "reverse"},
                                {reshape(given, {steps, samples, directions, columns}), transposed(node.input(2)),
                                 stack(states, 0), late_bias, lengths},
                                x.type(), {steps + kind.states, samples, directions, hidden});

  Value outputs = slice(all, 0, 0, steps);
  if (node.has_input(kLengths)) {
    outputs = where(less(positions(builder, outputs.shape(), 0), append_axes(lengths, 2)), outputs, 0);
  }
  std::vector results{move_axis(outputs, 2, 1)};
  for (size_t state = 0; state < kind.states; ++state) results.push_back(move_axis(pick(all, 0, steps + state), 1, 0));
  return results;
}

Items recurrent_layer(const OnnxNode& node, const Kind& kind) {
  const auto run = is_usual_layer(node, kind) ? run_at_once : run_in_steps;
  Items results;
  for (Value result : run(node, kind, node.choice("direction"))) {
    // ONNX leaves the last state of an empty sequence open. ONNX Runtime gives zeros, and not the first state.
    if (!results.empty() && node.has_input(kLengths))
      result = where(less(0, append_axes(node.input(kLengths, 1), 1)), result, 0);
    results.emplace_back(node.flag("layout") ? move_axis(result, result.rank() - 2, 0) : result);
  }
  return results;
}

Items gru(const OnnxNode& node) { return recurrent_layer(node, {gru_step, 1, 3, {"Sigmoid", "Tanh"}}); }
Items lstm(const OnnxNode& node) { return recurrent_layer(node, {lstm_step, 2, 4, {"Sigmoid", "Tanh", "Tanh"}}); }
Items rnn(const OnnxNode& node) { return recurrent_layer(node, {simple_step, 1, 1, {"Tanh"}}); }

/// Its weights are bytes, and transposed. ONNX Runtime also rounds each step's inputs to bytes, which only loses
/// digits.
Items quantized_lstm(const OnnxNode& node) {
  Items inputs = node.items();
  for (const size_t which : {1, 2}) {
    const auto for_columns = [&](size_t place) {
      const Value given = node.input(place);
      return given.rank() == 2 ? insert_axis(given, 1) : append_axes(given, 2);
    };
    inputs.at(which) =
        transposed(dequantize(node.input(which, 3), for_columns(6 + 2 * which), for_columns(7 + 2 * which)));
  }
  return node.lower_as("LSTM", inputs);
}

}  // namespace

OperatorTable recurrent_operators() {
  using enum Arithmetic;
  return {
      {"GRU", gru, {6, "linear_before_reset", kRecurrentAttributes}, Widened},
      {"LSTM", lstm, {8, "input_forget", kRecurrentAttributes}, Widened},
      {"RNN", rnn, {6, kRecurrentAttributes}, Widened},
      {"com.microsoft.DynamicQuantizeLSTM", quantized_lstm, {12, "input_forget", kRecurrentAttributes}},
  };
}

}  // namespace infer
