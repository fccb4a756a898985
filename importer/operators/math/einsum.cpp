#include <algorithm>
#include <map>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

/// One for each axis: its letter or, under an ellipsis, its place counted from the end, which is negative.
using Labels = std::vector<int>;

struct Term {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, int label) { return std::ranges::count(labels, label) != 0; }

Labels joined(std::initializer_list<Labels> lists) {
  Labels all;
  for (const Labels& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Labels parse(std::string_view text, int ellipsis_axes) {
  Labels labels;
  while (!text.empty()) {
    if (text.starts_with("...")) {
      labels = joined({labels, axis_range(-ellipsis_axes, 0)});
      text.remove_prefix(3);
    } else if (std::isalpha(static_cast<unsigned char>(text[0])) != 0) {
      labels.push_back(text[0]);
      text.remove_prefix(1);
    } else {
      throw ModelError("the equation cannot be read from \"{}\" on", text);
    }
  }
  return labels;
}

/// Knows the extent of each label.
class Contractor {
 public:
  explicit Contractor(const std::vector<Term>& terms) {
    for (const auto& [value, labels] : terms) {
      for (int axis = 0; const int label : labels) {
        Extent& extent = extents_.try_emplace(label, 1).first->second;
        extent = broadcast_shapes({extent}, {value.extent(axis++)})[0];
      }
    }
  }

  /// Sums over the labels that are not wanted, and orders the rest. A label that repeats takes the diagonal.
  Value arrange(const Term& term, const Labels& wanted) const {
    Labels order = wanted;
    for (const int label : term.labels) {
      if (!has(order, label)) order.push_back(label);
    }
    const Extents shape = shape_of(order);
    const Coordinates position = coordinates_of(shape);
    Coordinates source;
    for (const int label : term.labels) source.push_back(position[std::ranges::find(order, label) - order.begin()]);
    const Value all = view(term.value, shape, {.source = broadcast_position(source, term.value.shape())});
    return sum(all, axis_range(static_cast<int>(wanted.size()), all.rank()), false);
  }

  /// One batched matrix product, which sums over the labels that nothing needs afterwards.
  Term multiply(const Term& left, const Term& right, const Labels& needed) const {
    Labels batch;
    Labels rows;
    Labels depth;
    Labels columns;
    for (const auto& [label, extent] : extents_) {
      const bool is_left = has(left.labels, label);
      const bool is_right = has(right.labels, label);
      if (is_left && is_right) (has(needed, label) ? batch : depth).push_back(label);
      if (is_left != is_right && has(needed, label)) (is_left ? rows : columns).push_back(label);
    }
    const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
      const Value arranged = arrange(term, joined({batch, first, second}));
      return reshape_axes(arranged, static_cast<int>(batch.size()), arranged.rank(),
                          {element_count(shape_of(first)), element_count(shape_of(second))});
    };
    const Labels labels = joined({batch, rows, columns});
    const Value sums = matmul(matrices(left, rows, depth), matrices(right, depth, columns));
    return {reshape(cast(sums, left.value.type()), shape_of(labels)), labels};
  }

 private:
  Extents shape_of(const Labels& labels) const {
    Extents shape;
    for (const int label : labels) {
      if (!extents_.contains(label)) throw ModelError("the result has a letter that no operand has");
      shape.push_back(extents_.at(label));
    }
    return shape;
  }

  std::map<int, Extent> extents_;
};

/// Without an arrow, the result has the ellipsis, then the letters that appear once, in the alphabet's order.
Labels implicit_result(const std::vector<Term>& terms) {
  std::map<int, int> counts;
  for (const Term& term : terms) {
    for (const int label : term.labels) ++counts[label];
  }
  Labels labels;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) labels.push_back(label);
  }
  return labels;
}

Value einsum(const OnnxNode& node) {
  std::string equation = node.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string operands = equation.substr(0, arrow) + ",";
  if (std::ranges::count(operands, ',') != std::ssize(node.items()))
    throw ModelError("\"{}\" is for another number of inputs", equation);
  std::vector<Term> terms;
  int ellipsis_axes = 0;
  for (const Value& value : node.inputs()) {
    const std::string text = operands.substr(0, operands.find(','));
    operands.erase(0, text.size() + 1);
    const int unnamed = value.rank() - static_cast<int>(parse(text, 0).size());
    terms.push_back({value, parse(text, unnamed)});
    if (std::ssize(terms.back().labels) != value.rank())
      throw ModelError("\"{}\" does not suit {}", text, to_string(value.shape()));
    ellipsis_axes = std::max(ellipsis_axes, unnamed);
  }
  const Labels result =
      arrow == std::string::npos ? implicit_result(terms) : parse(equation.substr(arrow + 2), ellipsis_axes);

  const Contractor contractor(terms);
  Term product = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels needed = result;
    for (const Term& later : std::span(terms).subspan(next + 1)) needed = joined({needed, later.labels});
    product = contractor.multiply(product, terms[next], needed);
  }
  return contractor.arrange(product, result);
}

}  // namespace

OperatorTable einsum_operators() { return {{"Einsum", einsum, {kVariadic, "equation"}}}; }

}  // namespace infer
