#include "tools/results/saving.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "engine/files/words.hpp"
#include "engine/images/codecs.hpp"
#include "graph/error.hpp"
#include "importer/tensor_proto.hpp"
#include "tools/files/npy.hpp"
#include "tools/files/npz.hpp"
#include "tools/inputs/fitting.hpp"
#include "tools/results/score_sheet.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

/// Leaves room for a number and an extension in the 255 bytes that file systems allow.
constexpr size_t kLongestStem = 200;

std::string encode_picture(const NamedTensor& output, const SaveFormat& format) {
  const bool is_real = is_float(output.tensor.type());
  Image image = to_image(is_real ? denormalized(output.tensor, format.normalization) : output.tensor, output.name);
  if (is_real && std::ranges::max(image.values()) <= 1) {
    print_note("the PNG is black, as pixels run from 0 to 255; if the model's run from 0 to 1, add --scale 1/255");
  }
  return encode_png(format.bgr ? std::move(image).with_reversed_channels() : image);
}

void write_tensor(const NamedTensor& output, const fs::path& file, const SaveFormat& format) {
  const std::string extension = extension_of(file);
  if (extension == ".npy") return write_file(file, encode_npy(output.tensor));
  if (extension == ".png") return write_file(file, encode_picture(output, format));
  write_file(file, raw_bytes(output.tensor));
}

void write_archive(const NamedTensors& outputs, const fs::path& path) {
  NpzFile file(path);
  for (const auto& [name, tensor] : outputs) file.add(name, encode_npy(tensor));
  file.commit();
}

/// A file for each name: the destination itself, or one in it.
std::vector<fs::path> files_for(const std::vector<std::string>& names, const fs::path& destination,
                                const SaveFormat& format) {
  std::vector<fs::path> files;
  for (const std::string& stem : file_stems(names)) {
    files.push_back(is_folder_destination(destination) ? destination / (stem + format.extension) : destination);
    format.sources.protect_from(files.back());
  }
  return files;
}

/// A file for each port, which holds the whole of a sequence.
std::vector<fs::path> write_protos(const NamedTensors& outputs, const fs::path& destination, const SaveFormat& format) {
  std::vector<fs::path> files(outputs.size());
  const std::vector<fs::path> port_files = files_for(names_of(format.outputs), destination, format);
  for (size_t which = 0; const PortDeclaration& port : format.outputs) {
    const fs::path& file = port_files[which++];
    write_file(file, write_port_proto(tensors_named(outputs, port.name), port));
    for (size_t output = 0; output < outputs.size(); ++output) {
      if (outputs[output].name == port.name) files[output] = file;
    }
  }
  return files;
}

}  // namespace

std::string_view raw_bytes(const Tensor& tensor) {
  if (tensor.type() == DataType::String) throw UsageError("strings have no raw form; use --format pb or --json");
  return text_of(tensor.bytes());
}

void require_one_tensor(const NamedTensors& outputs) {
  if (outputs.size() == 1) return;
  throw UsageError("the file holds one tensor, but the output is a sequence of {}; write to a folder", outputs.size());
}

std::vector<std::string> file_stems(const std::vector<std::string>& names) {
  std::vector<std::string> stems;
  std::set<std::string> taken;
  for (std::string stem : names) {
    const auto is_unfit = [](unsigned char letter) { return letter == '/' || letter == '\\' || std::iscntrl(letter); };
    std::ranges::replace_if(stem, is_unfit, '_');
    if (stem.empty() || stem.front() == '.') stem.insert(stem.begin(), '_');
    size_t length = std::min(stem.size(), kLongestStem);
    while ((stem[length] & 0xC0) == 0x80 && length > 1) --length;  // Not in the middle of a UTF-8 letter.
    stems.push_back(unique_name(stem.substr(0, length), taken));
  }
  return stems;
}

bool is_folder_destination(const fs::path& destination) {
  return !destination.has_filename() || is_folder(destination);
}

void check_destination(const fs::path& destination, const Declarations& outputs, bool has_many_samples) {
  const std::string extension = extension_of(destination);
  if (is_folder_destination(destination) || is_sheet_destination(destination) || extension == ".npz") return;
  const bool can_stack = extension == ".npy" || extension == ".bin";
  if (!can_stack && (has_many_samples || (extension != ".pb" && extension != ".png"))) {
    throw UsageError("-o {}: {}end it in .npy, .npz, .bin{} for a file, or in / for a folder", destination.string(),
                     has_many_samples ? "with many samples, " : "",
                     has_many_samples ? " or .csv" : ", .csv, .pb or .png");
  }
  if (outputs.size() != 1) {
    throw UsageError(
        "{} would hold one tensor, but the outputs are {}.\nPick one with --output, or write an .npz or a folder.",
        destination.string(), quoted_list(names_of(outputs)));
  }
}

std::vector<fs::path> save_outputs(const NamedTensors& outputs, const fs::path& destination, const SaveFormat& format) {
  const bool to_folder = is_folder_destination(destination);
  const std::string extension = to_folder ? format.extension : extension_of(destination);
  if (to_folder) create_folder(destination);
  if (extension == ".pb") return write_protos(outputs, destination, format);

  std::vector<fs::path> files = files_for(names_of(outputs), destination, format);
  if (extension == ".npz") {
    write_archive(outputs, destination);
    return files;
  }
  if (!to_folder) require_one_tensor(outputs);
  for (size_t which = 0; which < outputs.size(); ++which) write_tensor(outputs[which], files[which], format);
  return files;
}

}  // namespace infer
