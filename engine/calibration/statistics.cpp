#include "engine/calibration/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"

namespace infer {
namespace {

using enum DataType;

constexpr double kLargestFloat = std::numeric_limits<float>::max();
/// A tensor is cut into lines of this length, which are reduced side by side.
constexpr int64_t kLineLength = 1 << 14;

/// No name in an ONNX file starts with a null, so these meet none of the model's own outputs.
std::string output_name(std::string_view figure, const std::string& tensor) {
  return std::string(1, '\0').append(figure).append(" ").append(tensor);
}

Value magnitude(Value value) { return map(Function::Abs, {value}); }
Value finite(Value value) { return where(map(Function::LessEqual, {magnitude(value), kLargestFloat}), value, 0); }

Value in_lines(Value flat, Scalar fill) {
  const int64_t length = std::min<int64_t>(flat.size(), kLineLength);
  const Value padded = pad(flat, {0}, {round_up(flat.size(), length) - flat.size()}, fill);
  return reshape(padded, {padded.size() / length, length});
}

Value across_lines(Function function, Value lines) {
  return lines.extent(0) == 1 ? lines : reduce(function, lines, {0}, true);
}

Value extreme(Function function, Value flat) {
  return across_lines(function, reduce(function, in_lines(flat, identity_of({function}, F32)), {1}, false));
}

Value bin_of(Value value) {
  return map(Function::ShiftRight, {bit_cast(magnitude(value), U32), Histogram::kDroppedBits});
}

/// As Histogram::add takes them.
Value counts_of(Value flat, Value largest) {
  constexpr int64_t kPaddingBin = Histogram::kDepth;
  Builder& builder = flat.builder();
  const Value depths = in_lines(cast(minimum(bin_of(largest) - bin_of(flat), Histogram::kDepth - 1), I16), kPaddingBin);
  const Value zeros = broadcast(builder.scalar(I32, 0), {depths.extent(0), kPaddingBin + 1});
  const Value ones = broadcast(builder.scalar(I32, 1), depths.shape());
  return across_lines(Function::Add, scatter(zeros, depths, ones, {.axis = 1, .function = Function::Add}));
}

Interval hull(Interval first, Interval second) {
  return {std::min(first.low, second.low), std::max(first.high, second.high)};
}

}  // namespace

void Statistics::probe(const std::string& name, Value value) {
  if (!is_float(value.type()) || value.node().is_constant) return;
  summaries_.try_emplace(name);
  if (value.size() == 0) return;
  const auto output = [&](std::string_view figure, Value result) {
    value.builder().output(output_name(figure, name), result);
  };

  const Value flat = finite(cast(reshape(value, {value.size()}), F32));
  const Value least = extreme(Function::Minimum, flat);
  const Value greatest = extreme(Function::Maximum, flat);
  output("least", least);
  output("greatest", greatest);
  output("counts", counts_of(flat, maximum(-least, greatest)));

  const auto axis = channel_axes_.find(name);
  if (axis == channel_axes_.end() || axis->second >= value.rank()) return;
  const int64_t channels = value.extent(axis->second);
  const int64_t before = element_count(std::span(value.node().shape).first(axis->second));
  const Value rows = reshape(flat, {before, channels, value.size() / before / channels});
  output("channel-least", reduce(Function::Minimum, rows, {0, 2}, false));
  output("channel-greatest", reduce(Function::Maximum, rows, {0, 2}, false));
  output("channel-sums", reduce(Function::Add, rows, {0, 2}, false));
}

void Statistics::add(const NamedTensors& outputs, double weight) {
  std::map<std::string, Tensor> by_name;
  for (const auto& [name, tensor] : outputs) by_name.emplace(name, tensor);
  for (auto& [name, summary] : summaries_) {
    const auto numbers = [&, &tensor = name](std::string_view figure) {
      const auto output = by_name.find(output_name(figure, tensor));
      return output == by_name.end() ? std::vector<double>{} : output->second.doubles();
    };
    const std::vector<double> counts = numbers("counts");
    if (counts.empty()) continue;
    const Interval extremes{numbers("least")[0], numbers("greatest")[0]};
    summary.extremes = hull(summary.extremes.value_or(extremes), extremes);
    summary.magnitudes.add(static_cast<float>(std::abs(extremes.magnitude())), counts, weight);

    const std::vector<double> least = numbers("channel-least");
    const std::vector<double> greatest = numbers("channel-greatest");
    for (size_t which = 0; const double sum : numbers("channel-sums")) {
      const Interval own{least[which], greatest[which]};
      if (which == summary.channels.size()) summary.channels.push_back({own});
      Channel& channel = summary.channels[which++];
      channel = {hull(channel.extremes, own), channel.sum + sum * weight};
    }
  }
}

std::map<std::string, TensorRange> Statistics::ranges(const Method& method) const {
  std::map<std::string, TensorRange> ranges;
  for (const auto& [name, summary] : summaries_) {
    TensorRange& range = ranges[name];
    range.kept = kept_range(method, summary.extremes.value_or(Interval{}), summary.magnitudes);
    if (summary.channels.empty()) continue;
    range.channel_axis = channel_axes_.at(name);
    const double count = summary.magnitudes.total() / static_cast<double>(summary.channels.size());
    for (const auto& [extremes, sum] : summary.channels) {
      range.channels.push_back(
          {extremes, std::isfinite(sum) ? std::clamp(sum / count, extremes.low, extremes.high) : 0});
    }
  }
  return ranges;
}

}  // namespace infer
