#include "tools/commands/sources.hpp"

#include "tools/commands/setup.hpp"

namespace infer {

Sources protect_sources(const Model& model, const Options& options) {
  Sources sources;
  if (options.save.empty() && options.trace.empty()) return sources;
  for (const std::filesystem::path& file : model.files()) sources.add(file);
  const PreprocessingOptions& preprocessing = options.preprocessing;
  for (const std::string& file :
       {options.calibration, options.labels, preprocessing.scale, preprocessing.mean, preprocessing.deviation}) {
    sources.add(file);
  }
  if (const auto file = tuning_file(options)) sources.add(*file);
  for (const auto* arguments : {&options.inputs, &options.expected}) {
    for (const std::string& argument : *arguments) {
      // Both a name and a path can hold a '='.
      size_t start = 0;
      do {
        sources.add(argument.substr(start));
      } while ((start = argument.find('=', start) + 1) != 0);
    }
  }
  sources.protect_from(options.save);
  sources.protect_from(options.trace);
  return sources;
}

}  // namespace infer
