#include "tools/calibration/provenance.hpp"

#include <fmt/format.h>

#include <numeric>

#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

std::string numbers_text(const Tensor& part) {
  constexpr int64_t kMostListed = 4;
  const std::vector<double> numbers = part.doubles();
  if (part.size() <= kMostListed) return fmt::format("{:.5g}", fmt::join(numbers, ","));
  return fmt::format("({} values that sum to {:.7g})", part.size(),
                     std::accumulate(numbers.begin(), numbers.end(), 0.0));
}

std::string flags_text(const std::map<std::string, std::string>& steps) {
  std::vector<std::string> flags;
  for (const auto& [flag, value] : steps) flags.push_back("--" + flag + (value.empty() ? "" : " " + value));
  return flags.empty() ? "no preprocessing" : fmt::format("{}", fmt::join(flags, " "));
}

}  // namespace

std::map<std::string, std::string> preprocessing_steps(const PreprocessingOptions& options) {
  std::map<std::string, std::string> steps;
  const ImageFit fit = image_fit_of(options);
  if (!options.preset.empty()) steps["preset"] = options.preset;
  if (!fit.resize.empty()) steps["resize"] = to_string(fit.resize);
  if (!fit.crop.empty()) steps["crop"] = to_string(fit.crop);
  if (fit.letterbox) steps.insert({{"letterbox", ""}, {"pad", std::to_string(fit.pad)}});
  if (fit.bgr) steps["bgr"] = "";
  const Normalization normalization = normalization_of(options);
  if (normalization.scale) steps["scale"] = numbers_text(*normalization.scale);
  if (normalization.mean) steps["mean"] = numbers_text(*normalization.mean);
  if (normalization.deviation) steps["std"] = numbers_text(*normalization.deviation);
  return steps;
}

void compare_preprocessing(const CalibrationTable& table, const PreprocessingOptions& options) {
  const auto steps = preprocessing_steps(options);
  if (!table.preprocessing || *table.preprocessing == steps) return;
  print_status("warning", fmt::format("the calibration table was made with {}, but this run has {}. With other "
                                      "preprocessing, its ranges may not fit",
                                      flags_text(*table.preprocessing), flags_text(steps)));
}

Ranges made_up_ranges() {
  return [](const std::string& /*name*/) { return TensorRange{.kept = {-4, 4}}; };
}

}  // namespace infer
