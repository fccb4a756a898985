#include "tools/results/expectations.hpp"

#include <algorithm>
#include <iterator>

#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/files/npz.hpp"
#include "tools/inputs/arguments.hpp"
#include "tools/inputs/arrays.hpp"
#include "tools/results/saving.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

/// The outputs that an archive holds, by their names.
std::vector<Argument> arguments_in_archive(const fs::path& archive, const std::vector<std::string>& names) {
  const std::vector<std::string> members = names_of(decode_npz(read_file(archive), archive.string()));
  std::vector<Argument> arguments;
  for (const std::string& name : names) {
    if (std::ranges::count(members, name) > 0) arguments.push_back({.name = name, .file = archive});
  }
  return arguments;
}

/// The outputs that a folder has files for, by their names or as ONNX's tests number them.
std::vector<Argument> arguments_in_folder(const fs::path& folder, const std::vector<std::string>& names) {
  std::vector<Argument> arguments;
  for (size_t which = 0; const std::string& stem : file_stems(names)) {
    const std::vector files{folder / (stem + ".npy"), folder / (stem + ".pb"), folder / (stem + ".bin"),
                            folder / fmt::format("output_{}.pb", which)};
    const auto file = std::ranges::find_if(files, is_present);
    if (file != files.end()) arguments.push_back({.name = names[which], .file = *file});
    ++which;
  }
  if (arguments.empty()) throw UsageError("{} has no file for any of {}", folder.string(), quoted_list(names));
  return arguments;
}

/// Gives each file the name of its output.
std::vector<Argument> resolve(const std::vector<std::string>& files, const std::vector<std::string>& names) {
  std::vector<Argument> arguments;
  for (const Argument& argument : parse_arguments(files, names)) {
    if (argument.constant) throw UsageError("--expect takes files, not constants");
    std::vector<Argument> found;
    if (argument.name.empty() && is_folder(argument.file)) {
      found = arguments_in_folder(argument.file, names);
    } else if (argument.name.empty() && extension_of(argument.file) == ".npz") {
      found = arguments_in_archive(argument.file, names);
    }
    if (found.empty()) found = {argument};
    std::ranges::copy(found, std::back_inserter(arguments));
  }
  for (Argument& argument : arguments) {
    if (!argument.name.empty()) continue;
    const auto next = std::ranges::find_if(
        names, [&](const std::string& name) { return std::ranges::count(arguments, name, &Argument::name) == 0; });
    if (next == names.end()) throw UsageError("--expect names more files than there are outputs");
    argument.name = *next;
  }
  return arguments;
}

}  // namespace

std::vector<Comparison> compare_with_file(const NamedTensors& outputs, const PortDeclaration& port,
                                          const fs::path& file, const Tolerance& tolerance) {
  const std::vector<Tensor> actual = tensors_named(outputs, port.name);
  const bool is_plain = !port.is_sequence && !port.is_optional && !port.map_keys && actual.size() == 1;
  const PortDeclaration exact = is_plain ? declaration_of(port.name, actual[0].type(), actual[0].shape()) : port;
  const std::vector<Tensor> expected = decode_arrays({file, exact}, exact, "output");
  if (actual.size() != expected.size()) {
    return {{.name = port.name,
             .obstacle = fmt::format("it holds {}, but {} was expected", counted(std::ssize(actual), "tensor"),
                                     expected.size())}};
  }
  // A .pb file comes from ONNX's own tools, which leave no axis out and keep the type.
  const bool is_strict = extension_of(file) == ".pb";
  std::vector<Comparison> comparisons;
  for (const Tensor& tensor : expected) {
    const Tensor& ours = actual[comparisons.size()];
    const Shape shape = is_strict ? tensor.shape() : fitted_shape(exact, tensor.shape()).value_or(tensor.shape());
    comparisons.push_back(compare({port.name, ours}, tensor.reshaped(shape), tolerance));
    if (is_strict && ours.type() != tensor.type()) {
      comparisons.back().obstacle =
          fmt::format("its type is {}, but {} was expected", name_of(ours.type()), name_of(tensor.type()));
    }
  }
  return comparisons;
}

std::vector<Comparison> compare_with_files(const NamedTensors& outputs, const Declarations& ports,
                                           const std::vector<std::string>& files, const Tolerance& tolerance) {
  std::vector<Comparison> comparisons;
  for (const Argument& argument : resolve(files, names_of(ports))) {
    const PortDeclaration& port = *std::ranges::find(ports, argument.name, &PortDeclaration::name);
    std::ranges::copy(compare_with_file(outputs, port, argument.file, tolerance), std::back_inserter(comparisons));
  }
  return comparisons;
}

}  // namespace infer
