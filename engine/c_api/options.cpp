#include <algorithm>

#include "engine/c_api/boundary.hpp"
#include "engine/c_api/handles.hpp"
#include "engine/files/words.hpp"

namespace {

infer_status changing(infer_options* options, const auto& change) {
  return infer::guarded([&] { change(infer::required(options, "options")->settings); });
}

}  // namespace

infer_status infer_options_create(infer_options** options) {
  return infer::creating(options, [] { return infer_options{infer::settings_from_environment()}; });
}

void infer_options_free(infer_options* options) { delete options; }

infer_status infer_options_set_precision(infer_options* options, const char* precision) {
  return changing(options, [&](auto& settings) { settings.precision = infer::required(precision, "precision"); });
}

infer_status infer_options_set_device(infer_options* options, const char* device) {
  return changing(options, [&](auto& settings) { settings.device = infer::required(device, "device"); });
}

infer_status infer_options_set_calibration(infer_options* options, const char* path) {
  return changing(options, [&](auto& settings) { settings.calibration = infer::required(path, "path"); });
}

infer_status infer_options_add_keep_float(infer_options* options, const char* pattern) {
  return changing(options,
                  [&](auto& settings) { settings.keep_float.emplace_back(infer::required(pattern, "pattern")); });
}

infer_status infer_options_add_output(infer_options* options, const char* name) {
  return changing(options, [&](auto& settings) { settings.outputs.emplace_back(infer::required(name, "name")); });
}

infer_status infer_options_set_cache_dir(infer_options* options, const char* path) {
  return changing(options, [&](auto& settings) {
    settings.cache_folder = *infer::required(path, "path") == 0 ? std::nullopt : std::optional(path);
  });
}

infer_status infer_options_set_portable(infer_options* options, bool portable) {
  return changing(options, [&](auto& settings) { settings.portable = portable; });
}

infer_status infer_options_set_max_nodes(infer_options* options, int64_t count) {
  return changing(options, [&](auto& settings) {
    if (count < 1) throw infer::UsageError("`max_nodes` needs a number above 0, not {}", count);
    settings.most_nodes = count;
  });
}

infer_status infer_options_set_detection(infer_options* options, double confidence, double iou, const char* head) {
  return changing(options, [&](auto& settings) {
    if (!(confidence >= 0 && confidence <= 1 && iou >= 0 && iou <= 1)) {
      throw infer::UsageError("the confidence and the overlap must be from 0 to 1, not {} and {}", confidence, iou);
    }
    const std::vector<std::string> heads = infer::head_names();
    if (head != nullptr && std::ranges::count(heads, head) == 0) {
      throw infer::UsageError("`head` takes one of {}, not \"{}\"", infer::quoted_list(heads), head);
    }
    settings.detection =
        infer::Detection{.confidence = confidence, .overlap = iou, .head = head != nullptr ? head : ""};
  });
}

infer_status infer_options_set_log(infer_options* options, infer_log log, void* context) {
  return changing(options, [&](auto& settings) {
    settings.log = [=](infer::Severity severity, std::string_view message) {
      if (log != nullptr) log(context, static_cast<infer_severity>(severity), std::string(message).c_str());
    };
  });
}
