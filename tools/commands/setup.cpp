#include "tools/commands/setup.hpp"

#include <cstdlib>

#include "tools/files/words.hpp"
#include "tools/reports/terminal.hpp"

namespace infer {
namespace {

std::filesystem::path environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): read before any thread starts.
  return value == nullptr ? "" : value;
}

std::optional<std::filesystem::path> cache_folder(const Options& options) {
  if (options.no_cache) return std::nullopt;
  if (!options.cache_folder.empty()) return options.cache_folder;
  if (const auto cache = environment("XDG_CACHE_HOME"); cache.is_absolute()) return cache / "infer";
  if (const auto home = environment("HOME"); !home.empty()) return home / ".cache" / "infer";
  return std::nullopt;
}

Precision precision_of(const Options& options) {
  if (options.precision == "f16") return Precision::F16;
  return options.precision == "tf32" ? Precision::TF32 : Precision::F32;
}

}  // namespace

Device open_device(const Options& options) {
  const DeviceInfo info = choose_device(list_devices(), options.device);
  print_status("device", info.name);
  return {info, cache_folder(options)};
}

EngineOptions engine_options(const Options& options) {
  const Precision precision = precision_of(options);
  return {.passes = {.precision = precision, .disabled = options.disabled_passes},
          .kernels = {.portable = options.portable, .preferred = options.kernel},
          .execution = {.share_launches = !options.separate_launches},
          .outputs = options.outputs};
}

Tolerance tolerance_of(const Options& options) {
  return {precision_of(options), options.relative_tolerance, options.absolute_tolerance};
}

Sample single_sample(const Model& model, const Options& options, Unfilled unfilled) {
  const Declarations inputs = with_shapes(model.inputs(), options.shapes);
  return load_sample(parse_arguments(options.inputs, names_of(inputs)), inputs, unfilled);
}

}  // namespace infer
