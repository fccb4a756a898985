#include "tools/results/saving.hpp"

#include "graph/error.hpp"
#include "importer/tensor_proto.hpp"
#include "tools/files/file.hpp"
#include "tools/files/npy.hpp"
#include "tools/files/words.hpp"

namespace infer {
namespace {

std::string encode(const NamedTensor& output, const std::filesystem::path& file) {
  const std::string extension = extension_of(file);
  if (extension == ".npy") return encode_npy(output.tensor);
  if (extension == ".pb") return write_tensor_proto(output.tensor, output.name);
  if (extension == ".bin") return std::string(text_of(output.tensor.bytes()));
  throw UsageError("-o {}: end it in .npy, .bin or .pb for a file, or in / for a folder", file.string());
}

}  // namespace

std::vector<std::filesystem::path> save_outputs(const NamedTensors& outputs, const std::filesystem::path& destination,
                                                const std::string& format) {
  const bool to_folder = !destination.has_filename() || is_folder(destination);
  if (!to_folder && outputs.size() != 1) {
    throw UsageError("{} holds one tensor, but the outputs are {}; write to a folder, or pick one with --output",
                     destination.string(), quoted_list(names_of(outputs)));
  }
  if (to_folder) create_folder(destination);
  std::vector<std::filesystem::path> files;
  for (const NamedTensor& output : outputs) {
    std::string stem = output.name;
    for (char& letter : stem) letter = letter == '/' ? '_' : letter;
    files.push_back(to_folder ? destination / (stem + "." + format) : destination);
    write_file(files.back(), encode(output, files.back()));
  }
  return files;
}

}  // namespace infer
