#include "graph/analysis/size_arithmetic.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <utility>

namespace infer {
namespace {

/// Two for each axis, as a list of pads has.
constexpr int64_t kMostSizeElements = 32;
constexpr int64_t kFinestDenominator = 1 << 12;
/// Two of these can be multiplied.
constexpr int64_t kLargestOperand = int64_t{1} << 31;

bool is_short_list(const Node& node) { return !node.shape.is_open() && element_count(node.shape) <= kMostSizeElements; }

/// The numerators that a type holds exactly, if sizes are ever of that type.
std::optional<Range> exact_numerators(DataType type) {
  switch (type) {
    case DataType::Bool: return Range{0, 1};
    case DataType::I32:
    case DataType::I64: return Range{to_integer(lowest(type)), to_integer(highest(type))};
    case DataType::F32: return Range{-(1 << 24), 1 << 24};
    case DataType::F64: return Range{-kLargestOperand, kLargestOperand};
    default: return std::nullopt;
  }
}

/// Open numerators stay within what can be multiplied, by guards.
bool fits(const SizeElements& elements, Range range) {
  return std::ranges::all_of(elements.numerators, [&](Extent numerator) {
    return numerator >= range.low && numerator <= range.high &&
           (!numerator.is_open() || (numerator >= -kLargestOperand && numerator <= kLargestOperand));
  });
}

SizeElements in_lowest_terms(SizeElements elements) {
  const auto is_even = [](Extent numerator) { return surely_multiple(numerator, 2); };
  for (; elements.denominator > 1 && std::ranges::all_of(elements.numerators, is_even); elements.denominator /= 2) {
    for (Extent& numerator : elements.numerators) numerator = floor_div(numerator, 2);
  }
  return elements;
}

std::optional<SizeElements> elements_of(const Tensor& tensor) {
  if (!is_float(tensor.type())) return SizeElements{tensor.integers()};
  SizeElements elements{.denominator = kFinestDenominator};
  for (const double element : tensor.doubles()) {
    const double numerator = element * kFinestDenominator;
    if (!(std::fabs(element) < kLargestOperand) || numerator != std::floor(numerator)) return std::nullopt;
    elements.numerators.emplace_back(to_integer(numerator));
  }
  return in_lowest_terms(std::move(elements));
}

class SizeFollower {
 public:
  using Result = std::optional<SizeElements>;

  SizeFollower(const Graph& graph, const Node& node, std::vector<SizeElements> operands)
      : graph_(graph), node_(node), operands_(std::move(operands)) {
    // Floats are brought to one denominator.
    for (const SizeElements& operand : operands_) unit_ = std::max(unit_, operand.denominator);
    for (size_t which = 0; which < operands_.size(); ++which) {
      if (!is_float(graph[node.inputs[which]].type)) continue;
      for (Extent& numerator : operands_[which].numerators) numerator *= unit_ / operands_[which].denominator;
    }
  }

  Result operator()(const auto& /*other*/) const { return std::nullopt; }

  Result operator()(const Iota& iota) const {
    return each_element(1,
                        [&](const Coordinates& position) { return iota.index.substitute(position).constant_part(); });
  }

  Result operator()(const View& view) const {
    if (!view.condition.empty()) return std::nullopt;
    return each_element(unit_, [&](const Coordinates& position) { return at(0, substitute(view.source, position)); });
  }

  Result operator()(const Concat& concat) const {
    return each_element(unit_, [&](Coordinates position) {
      size_t part = 0;
      for (; position[concat.axis].constant_part() >= shape_of(part)[concat.axis]; ++part) {
        position[concat.axis] = position[concat.axis] - shape_of(part)[concat.axis];
      }
      return at(part, position);
    });
  }

  Result operator()(const Gather& gather) const {
    if (shape_of(0).size() != 1 || gather.source[0]) return std::nullopt;
    const auto is_inside = [&](Extent index) { return !index.is_open() && index >= 0 && index < shape_of(0)[0]; };
    if (!std::ranges::all_of(operands_[1].numerators, is_inside)) return std::nullopt;
    return each_element(unit_, [&](const Coordinates& position) { return at(0, {at(1, position)}); });
  }

  Result operator()(const Reduce& reduce) const {
    const Extents& terms = operands_[0].numerators;
    if (element_count(node_.shape) != 1 || terms.empty() || unit_ != 1 || !can_compute()) return std::nullopt;
    SizeElements total{{terms[0]}};
    for (const Extent term : std::span(terms).subspan(1)) {
      total.numerators[0] = binary(reduce.function, total.numerators[0], term);
      if (!fits(total, {-kLargestOperand, kLargestOperand})) return std::nullopt;
    }
    return total;
  }

  Result operator()(const Map& map) const {
    using enum Function;
    switch (map.function) {
      case Cast: return converted();
      case Negate: return each_operand(unit_, std::negate{});
      case Abs: return each_operand(unit_, [](Extent x) { return x < 0 ? -x : x; });
      case Floor: return each_operand(1, [&](Extent x) { return floor_div(x, unit_); });
      case Where:
        return each_element(unit_,
                            [&](const Coordinates& position) { return at(at(0, position) != 0 ? 1 : 2, position); });
      case Divide:
        if (is_float(node_.type)) return divided();
        [[fallthrough]];
      case Add:
      case Subtract:
      case Multiply:
      case Remainder: return can_compute() ? each_pair(map.function) : std::nullopt;
      case Minimum:
      case Maximum:
      case Equal:
      case Less:
      case LessEqual: return each_pair(map.function);
      default: return std::nullopt;
    }
  }

 private:
  const Extents& shape_of(size_t operand) const { return graph_[node_.inputs[operand]].shape; }

  /// The position broadcasts to the operand.
  Extent at(size_t operand, const Coordinates& position) const {
    const Extents& shape = shape_of(operand);
    return operands_[operand].numerators.at(flatten(broadcast_position(position, shape), shape).constant_part());
  }

  bool can_compute() const {
    return std::ranges::all_of(
        operands_, [](const SizeElements& operand) { return fits(operand, {-kLargestOperand, kLargestOperand}); });
  }

  static Extent binary(Function function, Extent x, Extent y) {
    switch (function) {
      case Function::Add: return x + y;
      case Function::Subtract: return x - y;
      case Function::Multiply: return x * y;
      case Function::Divide: return y == 0 ? Extent(0) : x / y;
      case Function::Remainder: return y == 0 ? Extent(0) : x % y;
      case Function::Minimum: return min_of(x, y);
      case Function::Maximum: return max_of(x, y);
      case Function::Equal: return x == y ? 1 : 0;
      case Function::Less: return x < y ? 1 : 0;
      default: return x <= y ? 1 : 0;
    }
  }

  Result each_element(int64_t denominator, const std::function<Extent(const Coordinates&)>& element) const {
    SizeElements elements{.denominator = denominator};
    for (int64_t offset = 0; offset < element_count(node_.shape); ++offset) {
      elements.numerators.push_back(element(unflatten(offset, node_.shape)));
    }
    return in_lowest_terms(std::move(elements));
  }

  Result each_operand(int64_t denominator, const std::function<Extent(Extent)>& function) const {
    if (!can_compute()) return std::nullopt;
    return each_element(denominator, [&](const Coordinates& position) { return function(at(0, position)); });
  }

  Result each_pair(Function function) const {
    if (function == Function::Remainder && is_float(node_.type)) return std::nullopt;
    const int64_t denominator = is_comparison(function) ? 1 : function == Function::Multiply ? unit_ * unit_ : unit_;
    return each_element(
        denominator, [&](const Coordinates& position) { return binary(function, at(0, position), at(1, position)); });
  }

  Result converted() const {
    if (node_.type == DataType::Bool) return each_operand(1, [](Extent x) { return x != 0 ? 1 : 0; });
    return is_float(node_.type) ? each_operand(unit_, std::identity{})
                                : each_operand(1, [&](Extent x) { return x / unit_; });
  }

  /// Of floats, which is exact only by a power of two or where nothing is left over.
  Result divided() const {
    const Extents& divisors = operands_[1].numerators;
    if (divisors.size() != 1 || divisors[0].range().low <= 0) return std::nullopt;
    const Extent divisor = divisors[0];
    if (!divisor.is_open() && std::has_single_bit<uint64_t>(divisor)) return each_operand(divisor, std::identity{});
    const auto comes_out_even = [&](Extent x) { return surely_multiple(x, divisor); };
    if (!std::ranges::all_of(operands_[0].numerators, comes_out_even)) return std::nullopt;
    return each_operand(1, [&](Extent x) { return x / divisor; });
  }

  const Graph& graph_;
  const Node& node_;
  std::vector<SizeElements> operands_;
  int64_t unit_ = 1;  ///< The denominator of all the operands that are floats.
};

}  // namespace

Tensor SizeElements::tensor(DataType type, const Shape& shape) const {
  return Tensor::generate(type, shape, [&](int64_t offset) -> Scalar {
    const int64_t numerator = numerators[offset];
    if (denominator == 1) return numerator;
    return static_cast<double>(numerator) / static_cast<double>(denominator);
  });
}

std::optional<SizeElements> size_elements(const Graph& graph, ValueId value, const KnownSizes& known) {
  if (const auto entry = known.find(value); entry != known.end()) return entry->second;
  const Node& node = graph[value];
  if (!node.is<Constant>() || !is_short_list(node) || !exact_numerators(node.type)) return std::nullopt;
  return elements_of(node.as<Constant>()->tensor);
}

std::optional<SizeElements> follow_size_arithmetic(const Graph& graph, const Node& node, const KnownSizes& known) {
  const auto is_known = [&](ValueId input) { return known.contains(input); };
  if (node.is_constant || (!node.is<Iota>() && std::ranges::none_of(node.inputs, is_known))) return std::nullopt;
  const std::optional<Range> exact = exact_numerators(node.type);
  if (!exact || !is_short_list(node)) return std::nullopt;

  std::vector<SizeElements> operands;
  for (const ValueId input : node.inputs) {
    std::optional<SizeElements> operand = size_elements(graph, input, known);
    if (!operand) return std::nullopt;
    operands.push_back(std::move(*operand));
  }
  std::optional<SizeElements> result = std::visit(SizeFollower(graph, node, std::move(operands)), node.operation);
  return result && result->denominator <= kFinestDenominator && fits(*result, *exact) ? result : std::nullopt;
}

}  // namespace infer
