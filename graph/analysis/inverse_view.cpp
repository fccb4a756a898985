// Such a view cuts each coordinate into digits and puts those in another order. The offset at which it reads is then a
// number with those digits, from which they can be read back.

#include "graph/analysis/inverse_view.hpp"

#include <algorithm>
#include <utility>

namespace infer {
namespace {

/// variable / weight % count, and what one unit of it adds to the offset.
struct Digit {
  int variable;
  Extent weight;
  Extent count;
  Extent stride;
};

std::optional<Digit> as_digit(const Index::Term& term, const Extents& shape) {
  using Kind = Index::Atom::Kind;
  const Index::Atom* atom = term.atom.get();
  // Steps into the operand of an atom of this kind, and returns its divisor.
  const auto peel = [&](Kind kind) -> std::optional<Extent> {
    if (atom->kind != kind || atom->left.terms().size() != 1) return std::nullopt;
    const Index::Term& inner = atom->left.terms()[0];
    if (!surely_equal(inner.factor, 1) || !surely_equal(atom->left.constant_part(), 0)) return std::nullopt;
    return std::exchange(atom, inner.atom.get())->divisor;
  };
  const std::optional<Extent> count = peel(Kind::Remainder);
  const Extent weight = peel(Kind::Quotient).value_or(1);
  if (atom->kind != Kind::Variable || !surely_multiple(shape[atom->number], weight)) return std::nullopt;
  return Digit{atom->number, weight, count.value_or(shape[atom->number] / weight), term.factor};
}

/// Whether the digits, each worth `worth`, make every number below `end` once.
bool count_up_to(std::vector<Digit> digits, Extent Digit::* worth, Extent end) {
  Extent reached = 1;
  while (!digits.empty()) {
    const auto next =
        std::ranges::find_if(digits, [&](const Digit& digit) { return surely_equal(digit.*worth, reached); });
    if (next == digits.end()) return false;
    reached *= next->count;
    digits.erase(next);
  }
  return surely_equal(reached, end);
}

}  // namespace

std::optional<Coordinates> inverse_of(const Graph& graph, ValueId view) {
  const Node& node = graph[view];
  if (!node.is<View>() || !node.as<View>()->condition.empty() || !surely_less(0, element_count(node.shape))) return {};
  const Extents& operand = graph[node.inputs[0]].shape;
  const Index offset = flatten(node.as<View>()->source, operand);
  std::vector<Digit> digits;
  for (const Index::Term& term : offset.terms()) {
    const std::optional<Digit> digit = as_digit(term, node.shape);
    if (!digit) return std::nullopt;
    digits.push_back(*digit);
  }
  if (!surely_equal(offset.constant_part(), 0) || !count_up_to(digits, &Digit::stride, element_count(operand)))
    return {};

  const Index number = flatten(coordinates_of(operand), operand);
  Coordinates position(node.rank());
  for (int axis = 0; axis < node.rank(); ++axis) {
    std::vector<Digit> own = digits;
    std::erase_if(own, [&](const Digit& digit) { return digit.variable != axis; });
    if (!count_up_to(own, &Digit::weight, node.shape[axis])) return std::nullopt;
    for (const Digit& digit : own) position[axis] = position[axis] + number / digit.stride % digit.count * digit.weight;
  }
  return position;
}

}  // namespace infer
