// Evaluates the logits as far as it can without data, twice over: where a condition holds, and where it does not. Views
// with padding and comparisons of positions bring such conditions.

#include "graph/analysis/masking.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "graph/analysis/positions.hpp"

namespace infer {
namespace {

/// A number, or that multiple of the score.
struct Partial {
  double number;
  bool times_score = false;

  bool operator==(const Partial&) const = default;
};
using Knowledge = std::optional<Partial>;

struct Sides {
  Condition condition;
  Knowledge inside;
  Knowledge outside;
};

Sides everywhere(const Knowledge& known) { return {{}, known, known}; }

bool is_number(const Knowledge& known) { return known && !known->times_score; }
bool is_exactly(const Knowledge& known, double number) { return known == Partial{number}; }

/// What a map gives although an operand is not a number.
Knowledge apply_partly(Function function, const Knowledge& first, const Knowledge& second) {
  const bool scales = first && is_number(second);
  switch (function) {
    case Function::Add: return is_exactly(second, 0) ? first : is_exactly(second, -INFINITY) ? second : std::nullopt;
    case Function::And: return is_exactly(second, 0) ? second : std::nullopt;
    case Function::Or: return is_exactly(second, 1) ? second : std::nullopt;
    case Function::Multiply: return scales ? Knowledge({first->number * second->number, true}) : std::nullopt;
    case Function::Divide: return scales ? Knowledge({first->number / second->number, true}) : std::nullopt;
    default: return std::nullopt;
  }
}

class MaskReader {
 public:
  MaskReader(const Graph& graph, ValueId scores) : graph_(graph), scores_(scores) {}

  Sides read(ValueId value, const Coordinates& position) {
    const Node& node = graph_[value];
    if (value == scores_) return everywhere(Partial{1, true});
    if (node.is_literal()) return everywhere(Partial{to_double(node.as<Constant>()->tensor.at(0))});
    if (!may_go_on()) return {};
    if (const View* view = node.as<View>()) {
      Sides inner = read(node.inputs[0], substitute(view->source, position));
      if (view->condition.empty()) return inner;
      return {conjunction(substitute(view->condition, position), {}),
              inner.condition.empty() ? inner.inside : std::nullopt, Partial{to_double(view->fill)}};
    }
    if (!node.is<Map>()) return {};
    const std::optional<Index> margin = margin_of(graph_, node, position);
    return margin ? Sides{{Bound{*margin, int64_t{1} << 60}}, Partial{1}, Partial{0}} : read_map(node, position);
  }

 private:
  /// A graph may reach one value by very many paths.
  bool may_go_on() { return --steps_left_ > 0; }

  Sides read_map(const Node& node, const Coordinates& position) {
    std::vector<Sides> operands;
    for (const ValueId input : node.inputs)
      operands.push_back(read(input, broadcast_position(position, graph_[input].shape)));
    // Both of two conditions, as a window has.
    const auto is_plain_test = [](const Sides& sides) {
      return is_exactly(sides.inside, 1) && is_exactly(sides.outside, 0);
    };
    if (node.is(Function::And) && std::ranges::all_of(operands, is_plain_test)) {
      return {conjunction(operands[0].condition, operands[1].condition), Partial{1}, Partial{0}};
    }

    Sides result;
    std::vector<Knowledge> insides;
    std::vector<Knowledge> outsides;
    for (const Sides& operand : operands) {
      if (result.condition.empty()) result.condition = operand.condition;
      const bool agrees = operand.condition.empty() || operand.condition == result.condition;
      insides.push_back(agrees ? operand.inside : std::nullopt);
      outsides.push_back(agrees ? (operand.condition.empty() ? operand.inside : operand.outside) : std::nullopt);
    }
    result.inside = apply_map(node, insides);
    result.outside = apply_map(node, outsides);
    return result;
  }

  Knowledge apply_map(const Node& node, const std::vector<Knowledge>& operands) const {
    const Function function = node.as<Map>()->function;
    if (function == Function::Where)
      return is_number(operands[0]) ? operands[operands[0]->number != 0 ? 1 : 2] : std::nullopt;
    const DataType type = graph_[node.inputs[0]].type;
    if (function != Function::BitCast && std::ranges::all_of(operands, is_number)) {
      std::vector<Scalar> numbers;
      for (const Knowledge& operand : operands) numbers.push_back(round_to(type, operand->number));
      return Partial{to_double(round_to(node.type, apply(function, type, numbers)))};
    }
    if (function == Function::Cast && is_float(type) && is_float(node.type)) return operands[0];
    if (operands.size() != 2) return std::nullopt;
    const Knowledge result = apply_partly(function, operands[0], operands[1]);
    return result || function == Function::Divide ? result : apply_partly(function, operands[1], operands[0]);
  }

  const Graph& graph_;
  ValueId scores_;
  int steps_left_ = 200;
};

}  // namespace

Masking Masking::at(SymbolValues values) const {
  Masking masking = *this;
  for (Bound& bound : masking.condition) bound = {bound.index.at(values), bound.extent.at(values)};
  return masking;
}

Masking::Effect Masking::effect_within(std::span<const Range> variables) const {
  bool always_holds = true;
  for (const auto& [index, extent] : condition) {
    const Range range = index.range(variables);
    if (range.high < 0 || range.low >= extent) return outside;
    always_holds = always_holds && range.low >= 0 && range.high < extent;
  }
  return always_holds ? inside : Effect::Unknown;
}

Masking masking_of(const Graph& graph, const Attention& attention, const Coordinates& position) {
  const Sides sides = MaskReader(graph, attention.scores).read(attention.logits, position);
  Masking masking{.condition = sides.condition};
  std::optional<double> scale;
  const auto effect_of = [&](const Knowledge& known) {
    if (is_exactly(known, -INFINITY)) return Masking::Effect::Hides;
    if (!known || !known->times_score || scale.value_or(known->number) != known->number)
      return Masking::Effect::Unknown;
    scale = known->number;
    return Masking::Effect::Scales;
  };
  masking.inside = effect_of(sides.inside);
  masking.outside = effect_of(sides.outside);
  masking.scale = scale.value_or(1);
  return masking;
}

}  // namespace infer
