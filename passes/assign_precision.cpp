// Halves pay where they feed products, and on the way from one product to the next. So a product's operands are
// narrowed, and so are the values between products, unless the graph shows that they need a float's range:
//
//   - what no product leads to, such as masks and positions, and what leads to none, such as a detector's boxes;
//   - powers and running sums, and the statistics that are made of them;
//   - attention's scores, whose differences count, and whose mask may hold the lowest float;
//   - the terms into which zero points split a product of bytes, which mostly cancel;
//   - what the constants make very large or very small, such as the residual stream of T5;
//   - sums in which a large offset would swamp a layer's result, as pixels' coordinates do their motion.
//
// Embeddings that start a residual stream are narrowed as the rest of that stream is.
//
// A synthesiser's frames need a float's digits, and are kept too. So do coordinates and phases.
//
// These are guesses. Kernels report a half that overflows all the same, and the run is repeated with `avoids_halves`.

#include <algorithm>
#include <optional>

#include "graph/analysis/attention.hpp"
#include "passes/digits.hpp"
#include "passes/frames.hpp"
#include "passes/magnitudes.hpp"
#include "passes/passes.hpp"

namespace infer {
namespace {

/// Halves lose digits below this.
constexpr double kLeastNormalHalf = 0x1p-14;
/// The largest half is nearly 2^16, and a layer's outliers are often 64 times its typical value.
constexpr double kLargestNarrowed = 0x1p10;
/// Those of a transformer's residual stream can be thousands of times larger.
constexpr double kLargestNarrowedStream = 8;
/// Beside a larger one, a half keeps no more than four bits of a layer's typical result.
constexpr double kLargestNarrowedOffset = 64;
/// A product in floats is several times slower, so it takes more to give up on one.
constexpr double kLargestFactor = 0x1p14;

bool may_be_half(const Node& node) { return node.type == DataType::F32 || node.type == DataType::F16; }

/// The sums of a product of bytes, and whatever else is added to them with each run, up to the point where they meet.
std::vector<bool> cancelling_terms(const Graph& graph) {
  using enum Function;
  std::vector<bool> is_of_sums(graph.size());
  const auto has_sums = [&](ValueId value) -> bool { return is_of_sums[value]; };
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    const auto is_sums_or_shared = [&](ValueId input) {
      return has_sums(input) || graph[input].is_constant ||
             element_count(graph[input].shape).typical() < element_count(node.shape).typical();
    };
    const bool is_linear = node.is<View>() || node.is(Cast) || node.is(Add) || node.is(Subtract) || node.is(Multiply);
    is_of_sums[value] = (node.is_product() && is_byte(graph[node.inputs[0]].type)) ||
                        (is_linear && std::ranges::any_of(node.inputs, has_sums) &&
                         std::ranges::all_of(node.inputs, is_sums_or_shared));
  }
  std::vector<bool> is_term(graph.size());
  const auto is_constant = [&](ValueId value) { return graph[value].is_constant; };
  for (ValueId value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    const bool joins_terms =
        has_sums(value) && (node.is(Add) || node.is(Subtract)) && std::ranges::none_of(node.inputs, is_constant);
    if (!joins_terms && !(is_term[value] && is_float(node.type) && (node.is<Map>() || node.is<View>()))) continue;
    for (const ValueId input : node.inputs) is_term[input] = true;
  }
  return is_term;
}

/// What the graph shows of the range that its values need.
class RangeNeeds {
 public:
  explicit RangeNeeds(const Graph& graph)
      : graph_(graph),
        magnitudes_(typical_magnitudes(graph)),
        follows_layer_(graph.size()),
        leads_to_layer_(graph.size()),
        is_embedding_(graph.size()),
        is_stretched_(graph.size()),
        is_offset_(graph.size()),
        is_score_(graph.size()),
        cancels_(cancelling_terms(graph)) {
    for (ValueId value = 0; value < graph.size(); ++value) {
      const auto follows = [&](ValueId input) -> bool { return follows_layer_[input]; };
      follows_layer_[value] = is_layer(graph[value]) || std::ranges::any_of(graph[value].inputs, follows);
      is_embedding_[value] = embeds(graph[value]);
      is_stretched_[value] = stretches(graph[value]) || is_large_stream(value);
      is_offset_[value] = holds_large_offset(value);
      if (const std::optional<Attention> attention = match_attention(graph, value)) {
        for (const ValueId member : attention->members) is_score_[member] = member != value;
      }
    }
    for (ValueId value = graph.size(); value-- > 0;) {
      if (!leads_to_layer_[value] && !is_layer(graph[value])) continue;
      for (const ValueId input : graph[value].inputs) leads_to_layer_[input] = true;
    }
  }

  bool needs_float_factors(const Node& product) const {
    if (product.is_constant || !may_be_half(product)) return false;
    const auto is_constant = [&](ValueId operand) { return graph_[operand].is_constant; };
    // Attention's shares are small, but those that matter are not.
    const bool has_weights = std::ranges::any_of(product.inputs, is_constant);
    return !is_layer(product) || std::ranges::any_of(product.inputs, [&](ValueId operand) {
      return magnitudes_[operand] > kLargestFactor || (has_weights && is_tiny(operand));
    });
  }

  /// A shortcut is a term of a sum that is a half.
  bool needs_float_storage(ValueId value, bool is_shortcut) const {
    if (is_stretched_[value] || is_offset_[value] || is_score_[value] || cancels_[value] ||
        magnitudes_[value] > kLargestNarrowed || is_tiny(value))
      return true;
    const bool follows_layer = follows_layer_[value] || (is_shortcut && is_embedding_[value]);
    return graph_[value].type == DataType::F32 && !(follows_layer && leads_to_layer_[value]);
  }

 private:
  bool is_tiny(ValueId value) const { return magnitudes_[value] > 0 && magnitudes_[value] < kLeastNormalHalf; }

  /// A shallow product of inputs computes angles or coordinates.
  bool is_layer(const Node& node) const {
    if (!node.is_product() || node.is_constant) return false;
    return !is_shallow_product(graph_, node) || follows_layer_[node.inputs[0]] || follows_layer_[node.inputs[1]];
  }

  /// Whether it is looked up in tables, and then at most scaled and added up.
  bool embeds(const Node& node) const {
    if (node.is<Gather>()) return graph_[node.inputs[0]].is_constant;
    const auto is_term = [&](ValueId input) { return is_embedding_[input] || graph_[input].is_constant; };
    return (node.is(Function::Add) || node.is(Function::Multiply)) && std::ranges::all_of(node.inputs, is_term);
  }

  bool stretches(const Node& node) const {
    if (node.is_constant || node.inputs.empty() || node.is_product() || !is_float(node.type)) return false;
    const bool is_square = node.is(Function::Multiply) && node.inputs[0] == node.inputs[1];
    if (is_square || node.is(Function::Power) || node.is(Function::Exp) || node.is<Cumulative>()) return true;
    // With open sizes, the counts and weights that it meets are no constants.
    const auto is_stretched = [&](ValueId input) -> bool { return is_stretched_[input]; };
    const auto keeps_stretch = [&](ValueId input) { return is_stretched(input) || !follows_layer_[input]; };
    return std::ranges::any_of(node.inputs, is_stretched) && std::ranges::all_of(node.inputs, keeps_stretch);
  }

  bool holds_large_offset(ValueId value) const {
    const Node& node = graph_[value];
    if (node.is_product() || magnitudes_[value] <= kLargestNarrowedOffset) return false;
    const bool is_sum = node.is(Function::Add) || node.is(Function::Subtract);
    return std::ranges::any_of(node.inputs, [&](ValueId term) {
      return is_offset_[term] || (is_sum && !follows_layer_[term] && magnitudes_[term] > kLargestNarrowedOffset);
    });
  }

  /// Whether it is a large sum of a linear layer's result and a shortcut.
  bool is_large_stream(ValueId value) const {
    const Node& sum = graph_[value];
    const auto is_constant = [&](ValueId term) { return graph_[term].is_constant; };
    const auto is_linear = [&](ValueId term) {
      constexpr int kMostMaps = 3;
      for (int maps = 0; maps < kMostMaps && graph_[term].is<Map>(); ++maps) term = graph_[term].inputs[0];
      return graph_[term].is<MatMul>() && is_constant(graph_[term].inputs[1]);
    };
    return sum.is(Function::Add) && magnitudes_[value] > kLargestNarrowedStream &&
           std::ranges::none_of(sum.inputs, is_constant) && std::ranges::any_of(sum.inputs, is_linear);
  }

  const Graph& graph_;
  std::vector<double> magnitudes_;
  std::vector<bool> follows_layer_;
  std::vector<bool> leads_to_layer_;
  std::vector<bool> is_embedding_;
  std::vector<bool> is_stretched_;
  std::vector<bool> is_offset_;
  std::vector<bool> is_score_;
  std::vector<bool> cancels_;
};

/// How a value is read, through any views.
struct Claims {
  bool is_kept = false;      ///< By a node that stays in floats.
  bool is_factor = false;    ///< By a product of halves.
  bool is_shortcut = false;  ///< Directly, by a sum of its own shape that is stored as halves.
};

Precision arithmetic_of(const Node& node, const PassOptions& options) {
  if (node.type == DataType::F16) return options.avoids_halves ? Precision::F32 : Precision::F16;
  if (options.precision == Precision::F32 || options.precision == Precision::TF32) return options.precision;
  return options.avoids_halves ? Precision::TF32 : Precision::F16;
}

}  // namespace

Graph assign_precision(Graph graph, const PassOptions& options) {
  const Uses uses(graph);
  const RangeNeeds needs(graph);
  const std::vector<bool> is_of_frames = leads_to_frames(graph);
  const std::vector<Digits> digits = needed_digits(graph);
  const auto is_asked_for = [&](int origin) { return options.keep_float(graph.origins[origin]); };
  std::vector<Claims> claims(graph.size());
  for (ValueId value = graph.size(); value-- > 0;) {
    Node& node = graph[value];
    // Each step of a recurrent layer multiplies the result of the last.
    claims[value].is_factor |= node.is<Recurrence>();
    const Claims claim = claims[value];
    const bool is_kept =
        (options.keep_float && std::ranges::any_of(node.origins, is_asked_for)) || (claim.is_kept && node.is<View>());
    const bool needs_floats = (node.is_product() && needs.needs_float_factors(node)) ||
                              digits[value] == Digits::InFactors || (is_of_frames[value] && node.type == DataType::F32);
    if (node.is_product() && is_byte(graph[node.inputs[0]].type)) {
      node.precision = Precision::Int8;
    } else if (!is_kept && !node.is_constant && !needs_floats) {
      node.precision = arithmetic_of(node, options);
    }
    for (const ValueId input : node.inputs) {
      claims[input].is_kept |= is_kept || needs_floats;
      claims[input].is_factor |= node.is<View>() ? claim.is_factor : node.is_product();
    }

    if (!may_be_half(node) || node.is_constant || node.is<Input>() || uses.is_output(value)) continue;
    const bool is_half = node.precision == Precision::F16 && !claim.is_kept && digits[value] == Digits::Nowhere &&
                         (claim.is_factor || !needs.needs_float_storage(value, claim.is_shortcut));
    node.storage.type = is_half ? DataType::F16 : DataType::F32;
    if (!is_half || !node.is(Function::Add)) continue;
    for (const ValueId term : node.inputs) claims[term].is_shortcut |= surely_same_shape(graph[term].shape, node.shape);
  }
  return graph;
}

}  // namespace infer
