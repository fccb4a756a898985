#include "tools/results/saving.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "importer/tensor_proto.hpp"
#include "tools/files/npy.hpp"
#include "tools/files/npz.hpp"
#include "tools/images/codecs.hpp"
#include "tools/inputs/fitting.hpp"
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
  return encode_png(format.bgr ? with_reversed_channels(std::move(image)) : image);
}

std::string_view raw_bytes(const Tensor& tensor) {
  if (tensor.type() == DataType::String) throw UsageError("strings have no raw form; use --format pb or --json");
  return text_of(tensor.bytes());
}

void require_one_tensor(const NamedTensors& outputs) {
  if (outputs.size() == 1) return;
  throw UsageError("the file holds one tensor, but the output is a sequence of {}; write to a folder", outputs.size());
}

void write_tensor(const NamedTensor& output, const fs::path& file, const SaveFormat& format) {
  const std::string extension = extension_of(file);
  if (extension == ".npy") return write_file(file, encode_npy(output.tensor));
  if (extension == ".png") return write_file(file, encode_picture(output, format));
  write_file(file, raw_bytes(output.tensor));
}

void write_archive(const NamedTensors& outputs, const fs::path& file) {
  std::vector<ArchiveMember> members;
  std::set<std::string> taken;
  for (const auto& [name, tensor] : outputs) members.push_back({unique_name(name, taken), encode_npy(tensor)});
  write_npz(file, members);
}

/// A file for each port, which holds the whole of a sequence.
std::vector<fs::path> write_protos(const NamedTensors& outputs, const fs::path& destination,
                                   const Declarations& ports) {
  std::vector<fs::path> files(outputs.size());
  const std::vector<std::string> stems = file_stems(names_of(ports));
  for (size_t which = 0; const PortDeclaration& port : ports) {
    const fs::path file = is_folder_destination(destination) ? destination / (stems[which++] + ".pb") : destination;
    write_file(file, write_port_proto(tensors_named(outputs, port.name), port));
    for (size_t output = 0; output < outputs.size(); ++output) {
      if (outputs[output].name == port.name) files[output] = file;
    }
  }
  return files;
}

}  // namespace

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
  if (is_folder_destination(destination)) return;
  const std::string extension = extension_of(destination);
  const bool can_stack = extension == ".npy" || extension == ".bin";
  if (has_many_samples && !can_stack) {
    throw UsageError("-o {}: with many samples, end it in .npy or .bin to stack them, or in / for a folder",
                     destination.string());
  }
  if (!can_stack && extension != ".npz" && extension != ".pb" && extension != ".png") {
    throw UsageError("-o {}: end it in .npy, .npz, .bin, .pb or .png for a file, or in / for a folder",
                     destination.string());
  }
  if (extension != ".npz" && outputs.size() != 1) {
    throw UsageError("{} would hold one tensor, but the outputs are {}.\nPick one with --output, or write {}a folder.",
                     destination.string(), quoted_list(names_of(outputs)), has_many_samples ? "" : "an .npz or ");
  }
}

std::vector<fs::path> save_outputs(const NamedTensors& outputs, const fs::path& destination, const SaveFormat& format) {
  const bool to_folder = is_folder_destination(destination);
  const std::string extension = to_folder ? format.extension : extension_of(destination);
  if (to_folder) create_folder(destination);
  if (extension == ".pb") return write_protos(outputs, destination, format.outputs);

  std::vector<fs::path> files(outputs.size(), destination);
  if (extension == ".npz") {
    write_archive(outputs, destination);
    return files;
  }
  if (!to_folder) require_one_tensor(outputs);
  for (size_t which = 0; const std::string& stem : file_stems(names_of(outputs))) {
    if (to_folder) files[which] /= stem + extension;
    write_tensor(outputs[which], files[which], format);
    ++which;
  }
  return files;
}

int64_t StackedFile::append(const NamedTensors& outputs) {
  require_one_tensor(outputs);
  const Tensor tensor = has_header_ ? in_numpy_type(outputs.front().tensor) : outputs.front().tensor;
  if (!first_) {
    first_ = tensor;
    file_.append(header());
  }
  if (tensor.shape() != first_->shape()) {
    throw UsageError("its output ({}) does not stack on those before it ({}); write to a folder",
                     to_string(tensor.shape()), to_string(first_->shape()));
  }
  file_.append(raw_bytes(tensor));
  return rows_++;
}

void StackedFile::finish() {
  if (!first_) return;
  file_.overwrite_start(header());
  file_.commit();
}

std::string StackedFile::header() const {
  Shape shape = first_->shape();
  if (shape.empty() || shape.front() != 1) shape.insert(shape.begin(), 1);
  shape.front() = rows_;
  return has_header_ ? npy_header(first_->type(), shape) : "";
}

}  // namespace infer
