#include <fmt/format.h>

#include <algorithm>

#include "engine/files/words.hpp"
#include "graph/data/strings.hpp"
#include "tools/reports/reports.hpp"
#include "tools/reports/table.hpp"

namespace infer {
namespace {

constexpr int64_t kFirstValues = 8;

std::string element_text(const Tensor& tensor, int64_t offset) {
  const Scalar value = tensor.at(offset);
  if (tensor.type() == DataType::String) return fmt::format("\"{}\"", string_of_number(to_integer(value)));
  if (tensor.type() == DataType::Bool) return to_integer(value) != 0 ? "true" : "false";
  if (tensor.type() == DataType::U64) return fmt::to_string(static_cast<uint64_t>(to_integer(value)));
  return is_float(tensor.type()) ? fmt::format("{:.6g}", to_double(value)) : fmt::to_string(to_integer(value));
}

std::string values_text(const Tensor& tensor, bool lists_all) {
  const int64_t count = lists_all ? tensor.size() : std::min(tensor.size(), kFirstValues);
  const int64_t line = lists_all ? class_count(tensor.shape()) : count;
  std::string text;
  for (int64_t offset = 0; offset < count; ++offset) {
    text += (offset % line == 0 ? "\n  " : " ") + element_text(tensor, offset);
  }
  return text + (count < tensor.size() ? " ...\n" : "\n");
}

std::string rankings_text(const std::vector<Ranking>& rankings) {
  Table table;
  for (size_t row = 0; row < rankings.size(); ++row) {
    for (const RankedClass& entry : rankings[row]) {
      auto& line = table.emplace_back();
      if (rankings.size() > 1) line.push_back(&entry == rankings[row].data() ? fmt::format("row {}", row) : "");
      line.insert(line.end(), {fmt::to_string(entry.index), fmt::format("{:.4f}", entry.score)});
      line.push_back(entry.label.value_or(""));
    }
  }
  return "\n" + format_table(table, rankings.size() > 1 ? "<>><" : ">><", "  ");
}

std::string boxes_text(const std::vector<DetectedBox>& boxes, const std::filesystem::path& picture) {
  Table table{{"score", "left", "top", "right", "bottom", "class"}};
  for (const DetectedBox& box : boxes) {
    auto& line = table.emplace_back(1, fmt::format("{:.4f}", box.score));
    for (const float side : box.sides) line.push_back(fmt::format("{:.1f}", side));
    line.insert(line.end(), {fmt::to_string(box.index), box.label.value_or("")});
  }
  return counted(std::ssize(boxes), "detection") + (picture.empty() ? "" : " -> " + picture.string()) + "\n" +
         (boxes.empty() ? "" : format_table(table, ">>>>>><", "  "));
}

std::string verdicts_on(const std::vector<Comparison>& comparisons) {
  std::string text;
  for (const Comparison& comparison : comparisons) text += to_text(comparison);
  return text;
}

std::vector<std::string> distribution_row(std::string title, const Distribution& times) {
  std::vector<std::string> row{std::move(title)};
  for (const double time : {times.min, times.median, times.mean, times.p90, times.p99, times.max}) {
    row.push_back(fmt::format("{:.3f}", time));
  }
  return row;
}

std::string nodes_text(const std::vector<Origin>& origins) {
  constexpr size_t kMostListed = 8;
  if (origins.empty()) return "(reorder)";
  std::vector<std::string> nodes;
  for (const Origin& origin : origins) nodes.push_back(origin.name.empty() ? origin.operator_type : origin.name);
  nodes.resize(std::min(nodes.size(), kMostListed));
  if (origins.size() > kMostListed) nodes.push_back(fmt::format("and {} more", origins.size() - kMostListed));
  return fmt::to_string(fmt::join(nodes, ", "));
}

/// A line for each reason, which names the first of its layers.
std::string misses_text(const std::vector<LayerProfile>& layers) {
  std::map<std::string, std::vector<const LayerProfile*>> by_reason;
  for (const LayerProfile& layer : layers) {
    if (!layer.missed.empty()) by_reason[layer.missed].push_back(&layer);
  }
  std::string text;
  for (const auto& [reason, missed] : by_reason) {
    text += fmt::format("{} missed the fast path, as {}", nodes_text(missed[0]->origins), reason);
    text += missed.size() == 1 ? "\n" : fmt::format(". So did {}\n", counted(std::ssize(missed) - 1, "other layer"));
  }
  return text;
}

std::string layers_text(std::vector<LayerProfile> layers) {
  double total = 0;
  for (const LayerProfile& layer : layers) total += layer.ms;
  std::ranges::sort(layers, std::greater{}, &LayerProfile::ms);
  Table table{{"ms", "%", "TFLOP/s", "GB/s", "kernel", "precision", "layout", "nodes"}};
  for (const LayerProfile& layer : layers) {
    table.push_back({fmt::format("{:.4f}", layer.ms), fmt::format("{:.1f}", 100 * layer.ms / total),
                     layer.work.operations == 0 ? "" : fmt::format("{:.4g}", teraflops_of(layer)),
                     fmt::format("{:.1f}", gigabytes_per_second_of(layer)), layer.kernel, layer.precision, layer.layout,
                     nodes_text(layer.origins)});
  }
  return fmt::format("\n{}{:.4f} ms in {}, each timed in a launch of its own\n{}", format_table(table, ">>>><<<<"),
                     total, counted(std::ssize(layers), "layer"), misses_text(layers));
}

}  // namespace

std::string to_text(const RunReport& report) {
  std::string text = report.sample.empty() ? "" : "== " + report.sample.string() + "\n";
  if (report.detections) text += boxes_text(*report.detections, report.picture);
  for (const auto& [output, file, top] : report.outputs) {
    if (report.detections && !report.lists_values) break;
    text += fmt::format("{}: {} {}", output.name, name_of(output.tensor.type()), to_string(output.tensor.shape()));
    if (!file.empty()) text += " -> " + file.string();
    text += top.empty() ? values_text(output.tensor, report.lists_values) : rankings_text(top);
  }
  return text + verdicts_on(report.comparisons);
}

std::string to_text(const TableReport& report) {
  return fmt::format("{} -> {}\n", counted(report.rows, "row"), report.file.string());
}

std::string to_text(const BenchReport& report) {
  std::string text =
      fmt::format("{}, batch {}, {}\n\n", report.precision, report.batch, counted(report.iterations, "iteration"));
  text += format_table({{"ms", "min", "median", "mean", "p90", "p99", "max"},
                        distribution_row("latency", report.latency),
                        distribution_row("with copies", report.end_to_end)},
                       "<>>>>>>");
  text +=
      "\n" + format_table({{"throughput", fmt::format("{:.1f} samples/s", report.throughput)},
                           {"with copies", fmt::format("{:.1f} samples/s", report.end_to_end_throughput)},
                           {"launches", with_commas(report.launches)},
                           {"device memory", fmt::format("{:.1f} MB", static_cast<double>(report.device_bytes) / 1e6)},
                           {"load", fmt::format("{:.0f} ms", report.load_ms)}},
                          "<<");
  if (report.layers) text += layers_text(*report.layers);
  return report.comparisons.empty() ? text : text + "\n" + verdicts_on(report.comparisons);
}

std::string to_text(const BuildReport& report) {
  return fmt::format("Built in {:.1f} s. Later runs take the kernels from {}.\n", report.ms / 1000,
                     report.folder.string());
}

std::string to_text(const TextBenchReport& report) {
  return fmt::format("{}, a prompt of {}, {} new\n\n", report.precision, counted(report.prompt_tokens, "token"),
                     report.new_tokens) +
         format_table({{"first token", fmt::format("{:.2f} ms", report.first_token_ms)},
                       {"later tokens", fmt::format("{:.1f} a second", report.tokens_per_second)},
                       {"weights read", fmt::format("{:.1f} GB/s, {:.0f}% of the bandwidth",
                                                    report.gigabytes_per_second, 100 * report.bandwidth_share)},
                       {"device memory", fmt::format("{:.1f} MB", static_cast<double>(report.device_bytes) / 1e6)}},
                      "<<") +
         (report.layers ? layers_text(*report.layers) : "");
}

std::string to_text(const TuneReport& report) {
  std::string text =
      fmt::format("Tried {} for {}.\n", counted(report.tried, "candidate"), counted(report.problems, "problem"));
  if (report.untried > 0) text += fmt::format("A larger --budget would try {} more.\n", report.untried);
  if (report.changed == 0) return text + "None made the model faster.\n";
  return text + fmt::format("With {} changed, the model is {:.2f} times as fast. Later runs take them from {}.\n",
                            counted(report.changed, "kernel"), report.speedup, report.file.string());
}

}  // namespace infer
