#include "tools/commands/run/presenter.hpp"

#include <algorithm>
#include <csignal>
#include <utility>

#include "engine/images/codecs.hpp"
#include "tools/commands/setup.hpp"
#include "tools/results/expectations.hpp"
#include "tools/results/score_sheet.hpp"

namespace infer {

namespace fs = std::filesystem;

Presenter::Presenter(const Options& options, const SampleSet& samples, SaveFormat format,
                     std::vector<std::string> labels)
    : options_(options), samples_(samples), format_(std::move(format)), labels_(std::move(labels)) {
  for (const SampleFile& file : samples.files) ++stem_counts_[fs::path(file.relative).replace_extension()];
  if (samples.has_many() && !std::ranges::all_of(options.expected, [](const auto& path) { return is_folder(path); })) {
    throw UsageError("with many samples, --expect takes a folder with a subfolder a sample, as -o writes it");
  }
  if (options.save.empty()) return;
  // The files are finished even if the report's reader has gone.
  std::signal(SIGPIPE, SIG_IGN);
  if (is_folder_destination(options.save)) {
    create_folder(options.save);
  } else if (options.detect) {
    if (samples.has_many() || extension_of(options.save) != ".png") {
      throw UsageError("-o {}: with --detect, end it in {}/ for a folder of pictures; --json lists the boxes",
                       options.save, samples.has_many() ? "" : ".png, or in ");
    }
  } else {
    check_destination(options.save, format_.outputs, samples.has_many());
    if (samples.has_many() || is_sheet_destination(options.save))
      collection_ = collection_in(options.save, format_.outputs, labels_);
  }
}

void Presenter::check_labels(const NamedTensors& outputs) const {
  const auto fits = [&](const NamedTensor& output) {
    return class_count(output.tensor.shape()) == std::ssize(labels_);
  };
  if (options_.labels.empty() || options_.detect || outputs.empty() || std::ranges::any_of(outputs, fits)) return;
  throw JobError("{} has {} lines, but output \"{}\" has {} classes; it needs one line a class, in their order",
                 options_.labels, labels_.size(), outputs.front().name, class_count(outputs.front().tensor.shape()));
}

void Presenter::accept(const Outcome& outcome, const std::string& device) {
  constexpr int64_t kTopForLabels = 5;
  RunReport report{.device = device, .lists_values = options_.values, .transform = outcome.transform};
  if (samples_.has_many()) report.sample = samples_.files[outcome.index].path;
  NamedTensors outputs = outcome.outputs;
  if (options_.detect) {
    report.detections = boxes_in(outputs.back().tensor, outcome.transform, labels_);
    outputs.pop_back();
  }
  const int64_t top = options_.top == 0 && !labels_.empty() && !options_.detect ? kTopForLabels : options_.top;
  for (NamedTensor& output : outputs) {
    if (options_.softmax && is_float(output.tensor.type())) output.tensor = probabilities(output.tensor);
    report.outputs.push_back({.output = output});
    if (top > 0) report.outputs.back().top = rank_classes(output.tensor, top, labels_);
  }

  std::vector<std::string> expected = options_.expected;
  for (std::string& path : expected) path = place_in(path, outcome.index);
  report.comparisons = compare_with_files(outputs, format_.outputs, expected, tolerance_of(options_));
  has_differences_ = has_differences_ || !all_pass(report.comparisons);

  if (!options_.save.empty() && options_.detect) report.picture = save_picture(outcome, *report.detections);
  if (!options_.save.empty() && !options_.detect) save(outputs, outcome.index, report);
  print(options_.json ? to_json(report) : to_text(report));
}

void Presenter::reject(const fs::path& sample, const std::string& message) {
  if (options_.json) print(to_json(FailedSample{sample, message}));
}

Status Presenter::finish() {
  if (collection_) collection_->finish();
  if (stdout_failure_) throw UsageError("{}; {} is written all the same", *stdout_failure_, options_.save);
  return has_differences_ ? Status::ResultsDiffer : Status::Success;
}

/// A sample has the name of its file, with the extension only if another's would be the same without.
fs::path Presenter::key_of(int64_t sample) const {
  if (!samples_.has_many()) return {};
  const fs::path& relative = samples_.files[sample].relative;
  const fs::path stem = fs::path(relative).replace_extension();
  return stem_counts_.at(stem) == 1 ? stem : relative;
}

fs::path Presenter::place_in(const fs::path& destination, int64_t sample) const {
  return samples_.has_many() ? destination / key_of(sample) / "" : destination;
}

void Presenter::save(const NamedTensors& outputs, int64_t sample, RunReport& report) {
  std::vector<fs::path> files(outputs.size(), options_.save);
  if (!collection_) {
    files = save_outputs(outputs, place_in(options_.save, sample), format_);
  } else {
    try {
      report.row = collection_->append(outputs, report.sample, key_of(sample));
    } catch (const WriteError& error) {
      throw JobError("{}", error.what());
    }
  }
  for (size_t which = 0; which < files.size(); ++which) report.outputs[which].file = files[which];
}

/// The photo is decoded again, so that the samples that wait for the device hold only their files.
fs::path Presenter::save_picture(const Outcome& outcome, const std::vector<DetectedBox>& boxes) const {
  if (!outcome.photo) throw UsageError("the input is an array, so there is no photo to draw the boxes on");
  fs::path file = options_.save;
  if (is_folder_destination(file)) {
    file /= samples_.has_many() ? key_of(outcome.index) : fs::path(outcome.photo->name).stem();
    file += ".png";
    create_folder(file.parent_path());
  }
  format_.sources.protect_from(file);
  Image photo = in_true_colour(decode_photo(outcome.photo->bytes, outcome.photo->name));
  draw_boxes(photo, boxes);
  write_file(file, encode_png(photo));
  return file;
}

void Presenter::print(const std::string& text) {
  try {
    if (!stdout_failure_) print_result(text);
  } catch (const UsageError& error) {
    if (options_.save.empty()) throw JobError("{}", error.what());
    stdout_failure_ = error.what();
  }
}

}  // namespace infer
