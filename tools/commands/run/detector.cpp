#include "tools/commands/run/detector.hpp"

#include <algorithm>

#include "engine/files/file.hpp"
#include "graph/error.hpp"
#include "tools/inputs/input_file.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// The head, as far as the declarations show it. For a YOLO, that is no more than "yolo".
std::string expected_head(const Declarations& outputs, const Detection& detection) {
  if (!detection.head.empty()) return detection.head;
  for (const PortDeclaration& output : outputs) {
    if (output.name.find("logit") == std::string::npos) continue;
    const auto classes = output.shape && !output.shape->empty() ? output.shape->back().extent : std::nullopt;
    return names_every_object(detection.labels, classes.value_or(-1)) ? "rt-detr" : "detr";
  }
  return outputs.size() == 1 || detection.metadata.contains("imgsz") ? "yolo" : "corners";
}

void choose_geometry(PreprocessingOptions& steps, const PortDeclaration& image, const std::string& head,
                     const Detection& detection) {
  if (!steps.preset.empty() || !steps.crop.empty()) return;
  const bool is_open =
      std::ranges::count_if(open_axes(image), [](size_t axis) { return axis > 0; }) >= 2 || !image.shape;
  // DETR takes any size, and so needs no padding. A YOLO needs a multiple of its strides.
  steps.letterbox = steps.letterbox || !is_open || head != "detr";
  if (!is_open || !steps.resize.empty()) return;
  if (head == "detr") steps.resize = "800";
  if (head == "rt-detr" || head.starts_with("yolo")) {
    steps.resize = detection.metadata.contains("imgsz") ? detection.metadata.at("imgsz") : "640";
  }
}

void choose_scale(PreprocessingOptions& steps, const PortDeclaration& image, const std::string& head) {
  if (!steps.preset.empty() || !steps.scale.empty() || !steps.mean.empty() || !steps.deviation.empty()) return;
  if (head == "yolox") steps.bgr = true;
  if (head == "yolox" || !is_float(image.type)) return;
  steps.scale = "1/255";
  if (head == "detr") {
    steps.mean = imagenet_mean(steps.bgr);
    steps.deviation = imagenet_deviation(steps.bgr);
  }
  print_note(fmt::format("scaling pixels by 1/255{}; --scale, --mean and --std change that",
                         head == "detr" ? ", with ImageNet's mean and std" : ""));
}

/// An array is taken to be prepared already.
bool has_photos(const Options& options) {
  return std::ranges::any_of(options.inputs, [](const std::string& argument) {
    const std::filesystem::path path = is_present(argument) ? argument : argument.substr(argument.find('=') + 1);
    const auto may_be_photo = [](const std::filesystem::path& file) {
      const bool is_raw = extension_of(file) == ".bin" || extension_of(file) == ".raw";
      return !is_raw && format_by_extension(file).value_or(FileFormat::Picture) == FileFormat::Picture;
    };
    return is_folder(path) ? std::ranges::any_of(files_under(path), may_be_photo)
                           : is_present(path) && may_be_photo(path);
  });
}

}  // namespace

Detection detection_of(const Model& model, const Options& options) {
  Detection detection{.head = options.head, .metadata = model.metadata().properties};
  detection.confidence = options.confidence.value_or(detection.confidence);
  detection.overlap = options.overlap.value_or(detection.overlap);
  detection.labels = options.labels.empty() ? labels_in(detection.metadata) : read_lines(options.labels);
  return detection;
}

Options with_detector_defaults(Options options, const Model& model, const Detection& detection) {
  const Declarations inputs =
      required_inputs(with_shapes(model.inputs(), {options.shapes.shapes, options.shapes.dimensions}));
  if (inputs.empty()) throw UsageError("--detect needs a model that takes an image");
  if (!has_photos(options)) return options;
  const std::string head = expected_head(chosen_outputs(model, options.outputs), detection);
  choose_geometry(options.preprocessing, inputs.front(), head, detection);
  choose_scale(options.preprocessing, inputs.front(), head);
  // Transformers' exports take a mask of the pixels that count.
  const auto gives_mask = [](const std::string& argument) { return argument.starts_with("pixel_mask"); };
  if (std::ranges::count(inputs, "pixel_mask", &PortDeclaration::name) > 0 &&
      std::ranges::none_of(options.inputs, gives_mask)) {
    options.inputs.emplace_back("pixel_mask:=1");
  }
  return options;
}

}  // namespace infer
