#include "engine/detection/yolo_layout.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "engine/files/words.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// What most published detectors were trained on.
constexpr int64_t kCocoClasses = 80;
/// Exporters keep this many boxes from a head that picks its own.
constexpr int64_t kEndToEndBoxes = 300;
constexpr int64_t kAnchorsInACell = 3;

std::string property(const Detection& detection, const std::string& key) {
  return detection.metadata.contains(key) ? detection.metadata.at(key) : "";
}

/// Those that the shape, the labels and a head that was asked for allow.
std::vector<YoloLayout> possible_layouts(const Shape& shape, int64_t extra, const Detection& detection) {
  std::vector<YoloLayout> layouts;
  for (const int axis : {1, 2}) {
    const int64_t numbers = shape[axis] - extra;
    if (numbers > 4) layouts.push_back({"yolov8", axis, numbers - 4});
    if (numbers > 5) layouts.push_back({detection.head == "yolox" ? "yolox" : "yolov5", axis, numbers - 5});
    if (numbers == 6 && axis == 2) layouts.push_back({"yolov10", axis, 0});
  }
  std::erase_if(layouts, [&](const YoloLayout& layout) {
    const bool suits_labels =
        detection.labels.empty() || layout.classes == 0 || layout.classes == std::ssize(detection.labels);
    return !suits_labels || (!detection.head.empty() && layout.head != detection.head);
  });
  return layouts;
}

}  // namespace

std::vector<int64_t> strides_for(int64_t cells, int64_t height, int64_t width) {
  for (const std::vector<int64_t>& strides :
       {std::vector<int64_t>{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}) {
    int64_t total = 0;
    for (const int64_t stride : strides) total += ceil_div(height, stride) * ceil_div(width, stride);
    if (total == cells) return strides;
  }
  return {};
}

YoloLayout yolo_layout_of(const Shape& shape, int64_t extra, int64_t height, int64_t width,
                          const Detection& detection) {
  if (property(detection, "task") == "obb")
    throw UsageError("the model's boxes are rotated, which `detect` does not decode");
  if (const std::optional<Shape> points = parse_extents(property(detection, "kpt_shape")))
    extra += element_count(*points);
  std::vector<YoloLayout> layouts = possible_layouts(shape, extra, detection);
  if (layouts.empty()) {
    throw UsageError("the output ({}) does not hold boxes as {} does{}; check `labels` and `head`", to_string(shape),
                     detection.head.empty() ? "a YOLO" : detection.head,
                     detection.labels.empty() ? "" : " for " + counted(std::ssize(detection.labels), "label"));
  }

  const auto boxes = [&](const YoloLayout& layout) { return shape[3 - layout.axis]; };
  const auto has_grids = [&](const YoloLayout& layout, int64_t anchors) {
    return boxes(layout) % anchors == 0 && !strides_for(boxes(layout) / anchors, height, width).empty();
  };
  // The strongest evidence comes first. Each keeps the layouts that it speaks for, if there are any.
  const std::vector<std::function<bool(const YoloLayout&)>> evidence{
      [&](const auto& layout) { return layout.head == "yolov10" && property(detection, "end2end") == "True"; },
      [&](const auto& layout) { return layout.head == "yolov5" && has_grids(layout, kAnchorsInACell); },
      [&](const auto& layout) { return layout.head != "yolov10" && has_grids(layout, 1); },
      [&](const auto& layout) { return layout.classes == kCocoClasses; },
      [&](const auto& layout) { return boxes(layout) >= shape[layout.axis]; },
      [&](const auto& layout) { return layout.head == "yolov10" && boxes(layout) == kEndToEndBoxes; },
      [&](const auto& layout) { return layout.head == "yolov8" && layout.axis == 1 && shape[1] != shape[2]; },
      [&](const auto& layout) { return !detection.head.empty() && layout.axis == (layout.head == "yolov8" ? 1 : 2); },
  };
  for (const auto& speaks_for : evidence) {
    if (std::ranges::any_of(layouts, speaks_for)) std::erase_if(layouts, std::not_fn(speaks_for));
  }
  if (layouts.size() == 1) return layouts.front();
  std::set<std::string> heads;
  for (const YoloLayout& layout : layouts) heads.insert(layout.head);
  throw UsageError("the layout of the output ({}) is ambiguous; choose among {} with `head`{}", to_string(shape),
                   quoted_list({heads.begin(), heads.end()}), detection.labels.empty() ? ", or give `labels`" : "");
}

}  // namespace infer
