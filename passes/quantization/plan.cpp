#include "passes/quantization/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <span>

#include "graph/error.hpp"
#include "passes/magnitudes.hpp"
#include "passes/quantization/sources.hpp"

namespace infer {
namespace {

constexpr double kSignedSteps = 127;
constexpr double kUnsignedSteps = 255;
/// A range below this has no scale whose inverse is an f32.
constexpr double kLeastMagnitude = 1e-30;
/// A channel that the samples hardly stirred may yet wake up, so it keeps some room.
constexpr double kWidestRatio = 32;
constexpr double kLeastUsefulFactor = 1.5;
constexpr int64_t kFewestPixelsOfLargeImage = 128;
/// A zero point costs the epilogue two more steps, so it has to make the scale this much finer.
constexpr double kLeastZeroPointGain = 1.5;

bool is_dequantized(const Graph& graph, ValueId value) {
  while (graph[value].is<View>() || graph[value].is(Function::Multiply) || graph[value].is(Function::Subtract)) {
    value = graph[value].inputs[0];
  }
  return graph[value].is(Function::Cast) && is_byte(graph[graph[value].inputs[0]].type);
}

bool is_float_layer(const Graph& graph, const Node& node) {
  if (!node.is_product() || node.is_constant || !graph[node.inputs[1]].is_constant) return false;
  return (node.type == DataType::F32 || node.type == DataType::F16) && element_count(node.shape) > 0 &&
         element_count(graph[node.inputs[0]].shape) > 0 &&
         !(is_dequantized(graph, node.inputs[0]) && is_dequantized(graph, node.inputs[1]));
}

int channel_axis(const Node& layer, const Node& operand) { return layer.is<Conv>() ? 1 : operand.rank() - 1; }

/// For each value, the product in whose epilogue it will be computed, if any.
using Epilogues = std::vector<std::optional<ValueId>>;

class Planner {
 public:
  Planner(const Graph& graph, const PassOptions& options)
      : graph_(graph), options_(options), uses_(graph), never_negative_(never_negative_values(graph)) {}

  QuantizationPlan run() && {
    mark_float_readers();
    for (ValueId value = 0; value < graph_.size(); ++value) {
      if (is_float_layer(graph_, graph_[value]) && !plan_.reads_floats[value]) add_layer(value);
    }
    if (!options_.disables("merge-shortcuts")) {
      for (ValueId value = 0; value < graph_.size(); ++value) try_to_merge(value);
    }
    add_results();
    require_ranges();
    for (auto& [value, layers] : wanted_) plan_.codings.emplace(value, coding_of(value, std::move(layers)));
    return std::move(plan_);
  }

 private:
  void mark_float_readers() {
    std::vector<bool>& marks = plan_.reads_floats;
    marks.resize(graph_.size());
    const auto is_kept = [&](int origin) { return options_.keep_float && options_.keep_float(graph_.origins[origin]); };
    for (ValueId value = graph_.size(); value-- > 0;) {
      const bool leads_to_floats =
          uses_.is_output(value) || std::ranges::any_of(uses_.readers(value), [&](ValueId to) { return marks[to]; });
      marks[value] =
          std::ranges::any_of(graph_[value].origins, is_kept) || (graph_[value].is<View>() && leads_to_floats);
    }
  }

  void add_layer(ValueId layer) {
    const ValueId operand = graph_[layer].inputs[0];
    if (!want(operand, layer)) return;
    std::vector<double>& means = plan_.layers[layer];
    for (const TensorRange::Channel& channel : channels_of(layer)) means.push_back(channel.mean);
  }

  void try_to_merge(ValueId sum) {
    const auto is_plain_layer = [&](const Branch& one) {
      return plan_.layers.contains(one.product) && never_negative_[graph_[one.product].inputs[0]];
    };
    const auto reads_floats = [&](ValueId value) { return plan_.reads_floats[value]; };
    const std::optional<Branches> branches = branches_of(graph_, uses_, sum);
    if (!branches || !std::ranges::all_of(*branches, is_plain_layer) || reads_floats(sum) ||
        std::ranges::any_of(graph_[sum].inputs, reads_floats)) {
      return;
    }
    const auto magnitude = [&](const Branch& one) { return intervals_.at(graph_[one.product].inputs[0]).magnitude(); };
    if (is_moderate_magnitude(magnitude(branches->front()) / magnitude(branches->back())))
      plan_.merged.emplace(sum, *branches);
  }

  /// Adds the results that no layer reads, but that a kernel stores for another: a shortcut, and what is averaged.
  void add_results() {
    const std::vector<int> depths = product_depths(graph_);
    Epilogues epilogue_of(graph_.size());
    const auto add_result = [&](ValueId value) {
      if (plan_.layers.contains(*epilogue_of[value])) want(value, *epilogue_of[value]);
    };
    // As in `fuse`, the deepest product takes a node, and the first of equally deep ones.
    const auto rank = [&](ValueId branch) { return std::pair(depths[*epilogue_of[branch]], -*epilogue_of[branch]); };
    for (ValueId value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      if (node.is_constant || plan_.reads_floats[value]) continue;
      const std::set<ValueId> branches = branches_into(node, epilogue_of);
      if (node.is_product()) epilogue_of[value] = value;
      if (!branches.empty()) epilogue_of[value] = epilogue_of[std::ranges::max(branches, {}, rank)];
      for (const ValueId branch : branches) {
        if (epilogue_of[branch] != epilogue_of[value] && is_only_for(branch, value) && !plan_.merged.contains(value))
          add_result(branch);
      }
      if (epilogue_of[value] && graph_[*epilogue_of[value]].is<Conv>() && is_only_averaged(value)) add_result(value);
    }
  }

  /// The inputs whose epilogues could go on through a node.
  std::set<ValueId> branches_into(const Node& node, const Epilogues& epilogue_of) const {
    std::set<ValueId> branches;
    if (!node.is<Map>()) return branches;
    for (const ValueId input : node.inputs) {
      if (epilogue_of[input] && !wanted_.contains(input) && graph_[input].shape == node.shape) branches.insert(input);
    }
    return branches;
  }

  bool is_only_for(ValueId value, ValueId reader) const {
    return uses_.is_single(value) && is_float(graph_[value].type) && !plan_.reads_floats[reader];
  }

  bool is_only_averaged(ValueId value) const {
    if (uses_.readers(value).empty() || !is_only_for(value, uses_.readers(value).front())) return false;
    const ValueId reader = uses_.readers(value).front();
    if (graph_[reader].is<View>()) return is_only_averaged(reader);
    const Reduce* sum = graph_[reader].as<Reduce>();
    return sum != nullptr && sum->function == Function::Add && !sum->axes.empty() && sum->axes.front() >= 2;
  }

  /// False, if the value has no range to go by.
  bool want(ValueId value, ValueId layer) {
    const std::vector<std::string> names = names_for(value);
    const std::optional<TensorRange> range = first_range(names);
    if (!range && !names.empty() && std::ranges::count(missing_, names.front()) == 0) missing_.push_back(names.front());
    if (!range || range->kept.magnitude() < kLeastMagnitude) return false;
    intervals_[value] = range->kept;
    wanted_[value].push_back(layer);
    return true;
  }

  /// The model's tensors whose range suits a value, best first. Earlier passes move views, which leaves some nameless.
  std::vector<std::string> names_for(ValueId value) const {
    std::vector<std::string> names{graph_[value].name};
    for (const ValueId reader : uses_.readers(value)) {
      const Node& node = graph_[reader];
      if (node.is<View>() && element_count(node.shape) == element_count(graph_[value].shape))
        names.push_back(node.name);
    }
    for (auto source = picked_from(graph_, value); source; source = picked_from(graph_, *source)) {
      names.push_back(graph_[*source].name);
    }
    std::erase(names, "");
    return names;
  }

  std::optional<TensorRange> first_range(const std::vector<std::string>& names) const {
    for (const std::string& name : names) {
      if (std::optional<TensorRange> range = options_.ranges(name)) return range;
    }
    return std::nullopt;
  }

  /// Those of a layer's operand, if they are known.
  std::vector<TensorRange::Channel> channels_of(ValueId layer) const {
    const Node& operand = graph_[graph_[layer].inputs[0]];
    const int axis = channel_axis(graph_[layer], operand);
    const std::optional<TensorRange> range = operand.name.empty() ? std::nullopt : options_.ranges(operand.name);
    if (!range || range->channel_axis != axis || std::ssize(range->channels) != operand.shape[axis]) return {};
    return range->channels;
  }

  void require_ranges() const {
    constexpr size_t kMostListed = 10;
    if (missing_.empty()) return;
    const std::span listed = std::span(missing_).first(std::min(missing_.size(), kMostListed));
    throw UsageError(
        "the calibration table has no range for \"{}\"{}.\nIs it for another model? Run infer calibrate on this one, "
        "or leave the layers that read them out with `keep_float`.",
        fmt::join(listed, "\", \""),
        listed.size() < missing_.size() ? fmt::format(" and {} more tensors", missing_.size() - listed.size()) : "");
  }

  Coding coding_of(ValueId value, std::vector<ValueId> layers) {
    // What is picked from bytes keeps their scale, so that it is not rounded twice.
    std::optional<ValueId> source = picked_from(graph_, value);
    while (source && !plan_.codings.contains(*source)) source = picked_from(graph_, *source);
    if (source) intervals_[value] = intervals_[*source];

    const Interval kept = intervals_[value];
    Coding coding{.type = DataType::U8, .scale = kept.magnitude() / kUnsignedSteps, .layers = std::move(layers)};
    if (!source) coding.factors = factors_of(value, kept.magnitude());
    if (never_negative_[value] || kept.low >= 0) return coding;

    const double step = (std::max(kept.high, 0.0) - kept.low) / kUnsignedSteps;
    const auto takes_zero_point = [&](ValueId layer) {
      return graph_[layer].inputs[0] == value && is_pointwise(layer);
    };
    if (step * kLeastZeroPointGain <= kept.magnitude() / kSignedSteps &&
        std::ranges::all_of(coding.layers, takes_zero_point) && coding.factors.empty()) {
      coding.scale = step;
      coding.zero_point = std::lround(-kept.low / step);
    } else {
      coding.type = DataType::I8;
      coding.scale = kept.magnitude() / kSignedSteps;
    }
    return coding;
  }

  /// Whether a layer never reads padding, for which a zero point would need a term for each pixel.
  bool is_pointwise(ValueId layer) const {
    const Conv* conv = graph_[layer].as<Conv>();
    if (conv == nullptr) return true;
    return element_count(std::span(graph_[graph_[layer].inputs[1]].shape).subspan(2)) == 1 &&
           element_count(conv->spreads) == 1 && std::ranges::all_of(conv->pads, [](int64_t pad) { return pad == 0; });
  }

  /// Stretches narrow channels towards the whole range, where that helps.
  std::vector<double> factors_of(ValueId value, double magnitude) const {
    const double power = stretching_power(value);
    if (power == 0) return {};
    std::vector<double> factors;
    for (const TensorRange::Channel& channel : channels_of(uses_.readers(value).front())) {
      const double own = std::clamp(channel.extremes.magnitude(), magnitude / kWidestRatio, magnitude);
      factors.push_back(std::pow(magnitude / own, power));
    }
    return !factors.empty() && std::ranges::max(factors) >= kLeastUsefulFactor ? factors : std::vector<double>{};
  }

  /// At 1, each channel would fill the range. That costs depthwise weights nothing, as each has a scale of its own, but
  /// other weights lose what their operand gains. And a channel needs room for more than the samples showed, most of
  /// all in a small image, whose channels are rare features.
  double stretching_power(ValueId value) const {
    const auto is_conv = [&](ValueId reader) { return plan_.layers.contains(reader) && graph_[reader].is<Conv>(); };
    const auto is_depthwise = [&](ValueId conv) { return graph_[graph_[conv].inputs[1]].shape[1] == 1; };
    if (!std::ranges::all_of(uses_.readers(value), is_conv)) return 0;
    const bool is_large = element_count(std::span(graph_[value].shape).subspan(2)) >= kFewestPixelsOfLargeImage;
    if (std::ranges::all_of(uses_.readers(value), is_depthwise)) return is_large ? 0.75 : 0.5;
    return is_large && has_one_multiplier(value) ? 0.5 : 0;
  }

  /// Whether a value comes from one layer alone, whose multiplier can then take factors for nothing.
  bool has_one_multiplier(ValueId value) const {
    const auto is_constant = [&](ValueId input) { return graph_[input].is_constant; };
    while (!plan_.layers.contains(value)) {
      const Node& node = graph_[value];
      const bool is_step = node.is<Map>() && std::ranges::all_of(std::span(node.inputs).subspan(1), is_constant);
      const std::optional<ValueId> source = is_step ? node.inputs[0] : max_pooled_from(graph_, value);
      if (!source || !uses_.is_single(*source)) return false;
      value = *source;
    }
    return true;
  }

  const Graph& graph_;
  const PassOptions& options_;
  Uses uses_;
  std::vector<bool> never_negative_;
  QuantizationPlan plan_;
  std::map<ValueId, std::vector<ValueId>> wanted_;  ///< Each value to be quantized, with its `Coding::layers`.
  std::map<ValueId, Interval> intervals_;
  std::vector<std::string> missing_;
};

}  // namespace

QuantizationPlan plan_quantization(const Graph& graph, const PassOptions& options) {
  return Planner(graph, options).run();
}

std::map<std::string, int> channel_axes(const Graph& graph) {
  std::map<std::string, int> axes;
  for (const Node& node : graph.nodes) {
    if (!is_float_layer(graph, node)) continue;
    const Node& operand = graph[node.inputs[0]];
    axes.emplace(operand.name, channel_axis(node, operand));
  }
  return axes;
}

}  // namespace infer
