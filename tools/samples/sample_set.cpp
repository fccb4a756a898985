#include "tools/samples/sample_set.hpp"

#include <algorithm>

#include "engine/files/file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

/// The name, perhaps empty, under which the arguments give samples. Nothing for a single run.
std::optional<std::string> name_of_samples(const std::vector<Argument>& arguments, const Declarations& inputs) {
  std::optional<std::string> name;
  Declarations unnamed = required_inputs(inputs);
  int64_t files = 0;
  int64_t archives = 0;
  for (const Argument& argument : arguments) {
    std::erase_if(unnamed, [&](const PortDeclaration& input) { return input.name == argument.name; });
    files += argument.name.empty() ? 1 : 0;
    archives += argument.name.empty() && extension_of(argument.file) == ".npz" ? 1 : 0;
    if (!is_folder(argument.file)) continue;
    if (name && name != argument.name) {
      throw UsageError("only one input can come from a folder; give several inputs a sample in .npz files");
    }
    name = argument.name;
  }
  if (name == "" && files > 1 && unnamed.size() > 1) {
    throw UsageError("beside a folder, name the files that all its samples share: NAME=FILE");
  }
  if (!name && files > 1 && (unnamed.size() == 1 || archives == files)) return "";
  return name;
}

fs::path full_path(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

fs::path common_folder(const std::vector<fs::path>& sources) {
  std::optional<fs::path> common;
  for (const fs::path& source : sources) {
    const fs::path folder = full_path(is_folder(source) ? source / "" : source).parent_path();
    if (!common) common = folder;
    while (*folder.lexically_relative(*common).begin() == "..") common = common->parent_path();
  }
  return common.value_or("");
}

std::vector<SampleFile> files_of(const std::vector<fs::path>& sources) {
  const fs::path common = common_folder(sources);
  std::vector<SampleFile> files;
  for (const fs::path& source : sources) {
    const std::vector<fs::path> paths = is_folder(source) ? files_under(source) : std::vector{source};
    if (paths.empty()) throw UsageError("the folder {} holds no files", source.string());
    for (const fs::path& path : paths) files.push_back({path, full_path(path).lexically_relative(common)});
  }
  std::ranges::sort(files, {}, &SampleFile::relative);
  return files;
}

}  // namespace

Sample SampleSet::load(int64_t which) const {
  std::vector<Argument> arguments = shared;
  if (has_many()) arguments.insert(arguments.begin(), {.name = input, .file = files[which].path});
  return load_sample(arguments, format);
}

SampleSet find_samples(const std::vector<Argument>& arguments, const Declarations& inputs) {
  const std::optional<std::string> name = name_of_samples(arguments, inputs);
  SampleSet samples{.input = name.value_or("")};
  std::vector<fs::path> sources;
  for (const Argument& argument : arguments) {
    if (argument.name == name && !argument.constant) {
      sources.push_back(argument.file);
    } else {
      samples.shared.push_back(argument);
    }
  }
  samples.files = files_of(sources);
  return samples;
}

}  // namespace infer
