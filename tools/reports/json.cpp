#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/files/words.hpp"
#include "engine/version.hpp"
#include "graph/data/strings.hpp"
#include "tools/reports/reports.hpp"

namespace infer {
namespace {

using Json = nlohmann::ordered_json;

std::string line_of(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"; }

template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

/// The double with the fewest digits that reads back as the same float: 0.1, not 0.10000000149011612.
double shortened(double value) {
  if (static_cast<float>(value) != value) return value;
  return to_double(parse_number(fmt::format("{}", static_cast<float>(value))).value_or(value));
}

Json values_json(const Tensor& tensor) {
  if (tensor.type() == DataType::String) return strings_of(tensor);
  if (is_float(tensor.type())) return array_of(tensor.doubles(), shortened);
  return array_of(tensor.integers(), [&](int64_t value) -> Json {
    if (tensor.type() == DataType::Bool) return value != 0;
    return tensor.type() == DataType::U64 ? Json(static_cast<uint64_t>(value)) : Json(value);
  });
}

Json ranking_json(const Ranking& ranking) {
  return array_of(ranking, [](const RankedClass& entry) {
    Json json{{"index", entry.index}, {"score", shortened(entry.score)}};
    if (entry.label) json["label"] = *entry.label;
    return json;
  });
}

Json box_json(const DetectedBox& box) {
  Json json{{"box", array_of(box.sides, shortened)}, {"score", shortened(box.score)}, {"index", box.index}};
  if (box.label) json["label"] = *box.label;
  return json;
}

Json comparison_json(const Comparison& comparison) {
  Json json{{"name", comparison.name},
            {"passed", comparison.passes()},
            {"shape", comparison.shape},
            {"expected_shape", comparison.expected_shape},
            {"mismatches", comparison.mismatches},
            {"largest_error", comparison.largest_error},
            {"relative_error", comparison.relative_error()}};
  if (comparison.obstacle.empty()) {
    json["snr_db"] = comparison.signal_to_noise_db;
  } else {
    json["error"] = comparison.obstacle;
  }
  return json;
}

Json distribution_json(const Distribution& times) {
  return {{"min", times.min}, {"median", times.median}, {"mean", times.mean},
          {"p90", times.p90}, {"p99", times.p99},       {"max", times.max}};
}

Json operators_json(const std::vector<Origin>& nodes) {
  return array_of(nodes, [](const Origin& node) { return node.operator_type; });
}

Json layer_json(const LayerProfile& layer) {
  return {{"nodes", names_of(layer.origins)},
          {"operators", operators_json(layer.origins)},
          {"kernel", layer.kernel},
          {"precision", layer.precision},
          {"layout", layer.layout},
          {"ms", layer.ms},
          {"tflops", teraflops_of(layer)},
          {"gb_per_s", gigabytes_per_second_of(layer)},
          {"missed_fast_path", layer.missed.empty() ? Json() : Json(layer.missed)}};
}

Json port_json(const PortDeclaration& port) {
  Json json{{"name", port.name}, {"dtype", name_of(port.type)}, {"shape", nullptr}};
  if (port.shape) {
    json["shape"] = array_of(*port.shape, [](const Dimension& dimension) -> Json {
      if (dimension.extent) return *dimension.extent;
      return dimension.name.empty() ? Json() : Json(dimension.name);
    });
  }
  if (port.is_sequence) json["sequence"] = true;
  if (port.is_optional || port.has_default) json["optional"] = true;
  return json;
}

}  // namespace

std::string to_json(const RunReport& report) {
  Json json{{"device", report.device}};
  if (!report.sample.empty()) json["sample"] = report.sample.string();
  if (report.row) json["row"] = *report.row;
  if (report.transform) json["transform"] = {{"scale", report.transform->scale}, {"offset", report.transform->offset}};
  json["outputs"] = array_of(report.outputs, [&](const OutputReport& entry) {
    const Tensor& tensor = entry.output.tensor;
    Json output{{"name", entry.output.name}, {"dtype", name_of(tensor.type())}, {"shape", tensor.shape()}};
    if (!entry.file.empty()) output["file"] = entry.file.string();
    if (report.lists_values) output["values"] = values_json(tensor);
    if (!entry.top.empty()) {
      output["top"] = entry.top.size() == 1 ? ranking_json(entry.top.front()) : array_of(entry.top, ranking_json);
    }
    return output;
  });
  if (report.detections) json["detections"] = array_of(*report.detections, box_json);
  if (!report.picture.empty()) json["picture"] = report.picture.string();
  if (!report.comparisons.empty()) json["comparisons"] = array_of(report.comparisons, comparison_json);
  return line_of(json);
}

std::string to_json(const TableReport& report) {
  return line_of({{"device", report.device}, {"file", report.file.string()}, {"rows", report.rows}});
}

std::string to_json(const FailedSample& report) {
  return line_of({{"sample", report.sample.string()}, {"error", report.error}});
}

std::string to_json(const BenchReport& report) {
  Json json{{"version", version()},
            {"device", report.device.name},
            {"driver", report.device.driver},
            {"precision", report.precision},
            {"batch", report.batch},
            {"iterations", report.iterations},
            {"load_ms", report.load_ms},
            {"launches", report.launches},
            {"device_bytes", report.device_bytes},
            {"throughput", report.throughput},
            {"end_to_end_throughput", report.end_to_end_throughput},
            {"latency_ms", distribution_json(report.latency)},
            {"end_to_end_ms", distribution_json(report.end_to_end)},
            {"warnings", report.warnings}};
  if (report.layers) json["layers"] = array_of(*report.layers, layer_json);
  if (!report.comparisons.empty()) json["comparisons"] = array_of(report.comparisons, comparison_json);
  return line_of(json);
}

std::string to_json(const TextBenchReport& report) {
  Json json{{"device", report.device},
            {"precision", report.precision},
            {"first_token_ms", report.first_token_ms},
            {"tokens_per_s", report.tokens_per_second},
            {"gb_per_s", report.gigabytes_per_second},
            {"bandwidth_share", report.bandwidth_share},
            {"device_bytes", report.device_bytes}};
  if (report.layers) json["layers"] = array_of(*report.layers, layer_json);
  return line_of(json);
}

std::string to_json(const Timeline& report) {
  Json events = array_of(report.layers, [](const LayerProfile& layer) -> Json {
    std::string name;
    for (const Origin& node : layer.origins) name += node.operator_type + " ";
    name += layer.origins.empty() ? "reorder" : layer.origins.back().name;
    // Eighths are exact both in binary and in nanoseconds, so no viewer's rounding makes neighbours overlap.
    const auto microseconds = [](double ms) { return std::round(8000 * ms) / 8; };
    const double start = microseconds(layer.start_ms);
    const double end = microseconds(layer.start_ms + layer.ms);
    return {{"name", name},
            {"ph", "X"},
            {"ts", start},
            {"dur", end - start},
            {"pid", 1},
            {"tid", 1},
            {"args", layer_json(layer)}};
  });
  events.push_back({{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", report.device}}}});
  return line_of({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

std::string to_json(const BuildReport& report) {
  return line_of({{"device", report.device}, {"cache_dir", report.folder.string()}, {"build_ms", report.ms}});
}

std::string to_json(const TuneReport& report) {
  return line_of({{"device", report.device},
                  {"file", report.file.string()},
                  {"problems", report.problems},
                  {"tried", report.tried},
                  {"untried", report.untried},
                  {"changed", report.changed},
                  {"speedup", report.speedup}});
}

std::string to_json(const CalibrateReport& report) {
  const Json layers = array_of(report.layers, [](const LayerCost& layer) -> Json {
    return {{"nodes", names_of(layer.nodes)},
            {"operators", operators_json(layer.nodes)},
            {"snr_db", layer.signal_to_noise_db},
            {"share", layer.share}};
  });
  return line_of({{"device", report.device},
                  {"file", report.file.string()},
                  {"method", report.method},
                  {"samples", report.samples},
                  {"failed", report.failed},
                  {"tensors", report.tensors},
                  {"rank_samples", report.ranking_samples},
                  {"layers", layers}});
}

std::string to_json(const VerifyReport& report) {
  const std::vector<Comparison>& tensors = report.drift.tensors;
  const auto first = std::ranges::find(tensors, false, &Comparison::passes);
  return line_of({{"device", report.device},
                  {"precision", report.precision},
                  {"passed", first == tensors.end()},
                  {"first_drift", first == tensors.end() ? Json() : comparison_json(*first)},
                  {"nodes", names_of(report.drift.nodes)},
                  {"keep_float", report.drift.remedy},
                  {"tensors", array_of(tensors, comparison_json)}});
}

std::string to_json(const TestReport& report) {
  const Json cases = array_of(report.cases, [](const TestCase& result) {
    Json json{{"folder", result.folder.string()},
              {"passed", result.passes()},
              {"comparisons", array_of(result.comparisons, comparison_json)}};
    if (result.error) json["error"] = *result.error;
    return json;
  });
  return line_of({{"device", report.device},
                  {"passed", report.passed()},
                  {"failed", std::ssize(report.cases) - report.passed()},
                  {"cases", cases}});
}

std::string to_json(const EvalReport& report) {
  Json json{{"device", report.device}, {"precision", report.precision}, {"samples", report.samples},
            {"failed", report.failed}, {"top1", report.accuracy.top1},  {"top5", report.accuracy.top5}};
  if (const auto& baseline = report.baseline) {
    json["f32"] = {{"top1", baseline->accuracy.top1}, {"top5", baseline->accuracy.top5}};
    json["agreement"] = baseline->agreement;
    json["snr_db"] = baseline->signal_to_noise_db;
  }
  return line_of(json);
}

std::string to_json(const InspectReport& report) {
  const Json unsupported = array_of(report.unsupported, [](const UnsupportedOperator& entry) -> Json {
    return {{"operator", entry.type}, {"opset", entry.opset}, {"nodes", entry.nodes}, {"reason", entry.reason}};
  });
  return line_of({{"inputs", array_of(report.inputs, port_json)},
                  {"outputs", array_of(report.outputs, port_json)},
                  {"opsets", report.opsets},
                  {"operators", report.operators},
                  {"unsupported", unsupported},
                  {"warnings", report.warnings}});
}

std::string to_json(const OperatorsReport& report) { return line_of(report.operators); }

std::string to_json(const DevicesReport& report) {
  return line_of(array_of(report.devices, [&](const DeviceInfo& device) -> Json {
    return {{"index", device.index},
            {"name", device.name},
            {"kind", name_of(device.kind)},
            {"platform", device.platform},
            {"driver", device.driver},
            {"compute_units", device.compute_units},
            {"memory_bytes", device.memory_bytes},
            {"default", report.chosen == device.index}};
  }));
}

std::string to_json(const DeviceCheck& report) {
  const auto family_json = [](const FamilyCheck& check) -> Json {
    return {{"family", check.family},
            {"precision", name_of(check.precision)},
            {"fault", check.fault.empty() ? Json() : Json(check.fault)},
            {"error", check.error}};
  };
  const auto product_json = [&](const DeviceCheck::Product& product) -> Json {
    return {{"side", report.product_side},
            {"precision", name_of(product.precision)},
            {"kernel", product.kernel},
            {"tflops", product.operations_per_second / 1e12},
            {"passed", product.is_right}};
  };
  return line_of({{"version", version()},
                  {"device", report.device.name},
                  {"platform", report.device.platform},
                  {"driver", report.device.driver},
                  {"compute_units", report.device.compute_units},
                  {"families", array_of(report.families, family_json)},
                  {"products", array_of(report.products, product_json)},
                  {"memory_gb_per_s", report.memory_bytes_per_second / 1e9},
                  {"link_gb_per_s", report.link_bytes_per_second / 1e9},
                  {"passed", report.passes()}});
}

}  // namespace infer
