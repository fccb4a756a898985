#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "engine/files/words.hpp"
#include "engine/node_patterns.hpp"
#include "tools/reports/reports.hpp"
#include "tools/reports/table.hpp"

namespace infer {
namespace {

std::string shell_quoted(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result + "'";
}

std::string tensors_text(const std::vector<Comparison>& tensors) {
  Table table{{"error", "of largest", "dB", "", "shape", "tensor"}};
  for (const Comparison& tensor : tensors) {
    table.push_back({fmt::format("{:.2e}", tensor.largest_error), fmt::format("{:.2e}", tensor.relative_error()),
                     fmt::format("{:.1f}", tensor.signal_to_noise_db), tensor.passes() ? "" : "drifts",
                     to_string(tensor.shape), tensor.name});
  }
  return format_table(table, ">>><<<") + "\n";
}

std::string advice_on(const VerifyReport& report) {
  if (report.precision == "f32") return "In f32, this is an ill-conditioned model or a fault in infer.\n";
  if (report.drift.remedy.empty()) {
    return "Keeping a few nodes in f32 does not cure it. Keep whole blocks so, as with --keep-float '/encoder/*'.\n";
  }
  std::string text = "No tensor drifts with:";
  for (const std::string& pattern : report.drift.remedy) text += " --keep-float " + shell_quoted(pattern);
  return text + "\n";
}

std::vector<std::string> accuracy_row(const std::string& precision, const Accuracy& accuracy) {
  return {precision, fmt::format("{:.2f}%", accuracy.top1), fmt::format("{:.2f}%", accuracy.top5)};
}

}  // namespace

std::string to_text(const Comparison& result) {
  if (!result.obstacle.empty()) return fmt::format("\"{}\" differs: {}\n", result.name, result.obstacle);
  std::string error = fmt::format("the largest error is {:.3g}, or {:.2g} of the largest value", result.largest_error,
                                  result.relative_error());
  if (result.least_signal_to_noise_db) {
    error = fmt::format("the signal-to-noise ratio is {:.1f} dB, where {} pass; {}", result.signal_to_noise_db,
                        *result.least_signal_to_noise_db, error);
  }
  if (result.is_noisy() && result.mismatches == 0) return fmt::format("\"{}\" differs: {}\n", result.name, error);
  if (result.passes()) return fmt::format("\"{}\" matches: {}\n", result.name, error);
  return fmt::format("\"{}\" differs in {} of {}: {}; element {} is {:.7g}, but {:.7g} was expected\n", result.name,
                     with_commas(result.mismatches), counted(element_count(result.shape), "value"), error,
                     result.worst_offset, result.worst_actual, result.worst_expected);
}

std::string to_text(const CalibrateReport& report) {
  constexpr size_t kMostListed = 10;
  std::string text = fmt::format("Wrote {}: the ranges of {} in {}, by {}.\n", report.file.string(),
                                 counted(report.tensors, "tensor"), counted(report.samples, "sample"), report.method);
  if (report.layers.empty()) return text;
  text += fmt::format("\nOf {}, these cost the most accuracy. Each was alone in int8, on {}:\n",
                      counted(std::ssize(report.layers), "layer"), counted(report.ranking_samples, "sample"));
  Table table{{"outputs' dB", "% of noise", "to leave it out"}};
  for (const LayerCost& layer : std::span(report.layers).first(std::min(report.layers.size(), kMostListed))) {
    table.push_back({fmt::format("{:.1f}", layer.signal_to_noise_db), fmt::format("{:.1f}", layer.share),
                     layer.nodes.empty() ? "" : "--keep-float " + shell_quoted(pattern_for(layer.nodes.front()))});
  }
  return text + format_table(table, ">><", "  ");
}

std::string to_text(const VerifyReport& report) {
  const std::vector<Comparison>& tensors = report.drift.tensors;
  std::string text = report.lists_tensors ? tensors_text(tensors) : "";
  const auto first = std::ranges::find(tensors, false, &Comparison::passes);
  if (first == tensors.end()) {
    text += fmt::format("No drift from plain f32 in {}.\n", counted(std::ssize(tensors), "tensor"));
    const auto worst = std::ranges::max_element(tensors, {}, [](const Comparison& tensor) {
      return tensor.least_signal_to_noise_db ? -tensor.signal_to_noise_db : 20 * std::log10(tensor.relative_error());
    });
    return worst == tensors.end() ? text : text + "The furthest off, " + to_text(*worst);
  }
  text += fmt::format("Drift from plain f32 in {} of {}. The first:\n  {}",
                      std::ranges::count(tensors, false, &Comparison::passes), counted(std::ssize(tensors), "tensor"),
                      to_text(*first));
  for (const Origin& node : report.drift.nodes)
    text += fmt::format("  computed by {} {}\n", node.operator_type, node.name);
  return text + advice_on(report);
}

std::string to_text(const TestCase& result) {
  if (result.error) return fmt::format("ERROR {}: {}\n", result.folder.string(), *result.error);
  std::string text = fmt::format("{}  {}\n", result.passes() ? "PASS" : "FAIL", result.folder.string());
  for (const Comparison& comparison : result.comparisons)
    text += comparison.passes() ? "" : "      " + to_text(comparison);
  return text;
}

std::string to_text(const TestReport& report) {
  return fmt::format("{} of {} passed\n", report.passed(), counted(std::ssize(report.cases), "case"));
}

std::string to_text(const EvalReport& report) {
  Table table{{counted(report.samples, "sample"), "top-1", "top-5"}, accuracy_row(report.precision, report.accuracy)};
  if (!report.baseline) return format_table(table, "<>>");
  table.push_back(accuracy_row("f32", report.baseline->accuracy));
  return format_table(table, "<>>") +
         fmt::format("They agree on {:.2f}% of the first classes. The signal-to-noise ratio is {:.1f} dB.\n",
                     report.baseline->agreement, report.baseline->signal_to_noise_db);
}

}  // namespace infer
