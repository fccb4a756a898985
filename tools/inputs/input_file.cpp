#include "tools/inputs/input_file.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "engine/images/image_format.hpp"
#include "graph/error.hpp"
#include "importer/tensor_proto.hpp"
#include "tools/files/number_table.hpp"
#include "tools/inputs/declarations.hpp"

namespace infer {
namespace {

struct Signature {
  size_t offset;
  std::string_view letters;

  bool is_in(std::string_view bytes) const {
    return bytes.size() > offset && bytes.substr(offset).starts_with(letters);
  }
};

bool has_sound_signature(std::string_view bytes) {
  constexpr std::array<Signature, 6> kSignatures{
      {{8, "WAVE"}, {0, "fLaC"}, {0, "OggS"}, {8, "AIFF"}, {0, "ID3\3"}, {0, "ID3\4"}}};
  return std::ranges::any_of(kSignatures, [&](const Signature& signature) { return signature.is_in(bytes); });
}

/// What else arrays are often saved in.
std::optional<std::string_view> foreign_format_of(std::string_view bytes) {
  constexpr std::array<std::pair<Signature, std::string_view>, 10> kFormats{{
      {{0, "\x1F\x8B\x08"}, "a gzip file"},
      {{0, "\x28\xB5\x2F\xFD"}, "a zstd file"},
      {{0, "\x89HDF"}, "an HDF5 file"},
      {{0, "PAR1"}, "a Parquet file"},
      {{0, "ARROW1"}, "an Arrow file"},
      {{0, "MATLAB"}, "a MATLAB file"},
      {{0, "\x80\x04\x95"}, "a Python pickle"},
      {{0, "\x80\x05\x95"}, "a Python pickle"},
      {{4, "ftyp"}, "an MP4, HEIC or AVIF file"},
      {{4, {"\0\0\0\0{\"", 6}}, "a safetensors file"},
  }};
  for (const auto& [signature, name] : kFormats) {
    if (signature.is_in(bytes)) return name;
  }
  const auto is_wide_letter = [&](size_t at) { return (bytes[at] >= ' ' || bytes[at] == '\t') && bytes[at + 1] == 0; };
  if (bytes.starts_with("\xFF\xFE") && bytes.size() >= 8 && std::ranges::all_of(std::array{2, 4, 6}, is_wide_letter)) {
    return "UTF-16 text";
  }
  return std::nullopt;
}

bool is_tensor_proto(std::string_view bytes, const PortDeclaration& port) {
  if (!bytes.starts_with('\x08')) return false;  // The tag of its first extent.
  try {
    return !read_port_proto(bytes_of(bytes), port).empty();
  } catch (const std::runtime_error&) {
    return false;
  }
}

/// Raw values can all be letters: the f32 0.7 is "333?". But they do not spell numbers, and hardly come in lines.
std::optional<FileFormat> text_format_of(std::string_view bytes, bool is_named_raw) {
  const auto is_control = [](unsigned char letter) {
    return letter < ' ' && letter != '\t' && letter != '\n' && letter != '\r';
  };
  if (std::ranges::any_of(bytes, is_control)) return std::nullopt;
  const std::string_view text = trimmed(without_byte_order_mark(bytes));
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('{') && text.ends_with('}')))
    return FileFormat::Json;
  const bool has_lines = bytes.ends_with('\n') || std::ranges::count(bytes, '\n') > 1;
  const auto is_ascii = [](unsigned char letter) { return letter < 0x80; };
  const bool is_mostly_ascii = 10 * std::ranges::count_if(text, is_ascii) >= 8 * std::ssize(text);
  const bool is_spaced = bytes.find_first_of(" \t\n,") != std::string_view::npos;
  return (starts_with_numbers(text) && (is_spaced || !is_named_raw)) || (has_lines && is_mostly_ascii && !is_named_raw)
             ? std::optional(FileFormat::Text)
             : std::nullopt;
}

FileFormat format_by_contents(const std::filesystem::path& path, std::string_view bytes, const PortDeclaration& port) {
  if (bytes.starts_with("\x93NUMPY")) return FileFormat::Npy;
  if (port.type == DataType::String) {
    if (is_tensor_proto(bytes, port)) return FileFormat::Proto;
    return extension_of(path) == ".json" ? FileFormat::Json : FileFormat::Text;
  }
  const bool is_named_raw = extension_of(path) == ".bin" || extension_of(path) == ".raw";
  if (const std::optional<FileFormat> text = text_format_of(bytes, is_named_raw)) return *text;
  if (extension_of(path) == ".json") return FileFormat::Json;
  // The other signatures are short enough for raw values to start so by chance, which is likelier than a file of
  // another format having exactly the right size.
  const bool is_fixed = !has_open_shape(port);
  if (is_fixed && std::ssize(bytes) == element_count(smallest_shape(port)) * size_of(port.type)) return FileFormat::Raw;
  if (bytes.starts_with("PK\3\4")) return FileFormat::Npz;
  if (has_image_signature(bytes)) return FileFormat::Picture;
  if (has_sound_signature(bytes)) return FileFormat::Sound;
  if (is_tensor_proto(bytes, port)) return FileFormat::Proto;
  if (const auto name = foreign_format_of(bytes)) {
    throw UsageError("{} seems to be {}, which is not read; save the array as a .npy file", path.string(), *name);
  }
  return FileFormat::Raw;
}

FileFormat format_of(const std::filesystem::path& path, std::string_view bytes, const PortDeclaration& port) {
  const std::optional<FileFormat> named = format_by_extension(path);
  if (!is_byte(port.type)) return named ? *named : format_by_contents(path, bytes, port);
  // A model that takes a line of bytes may well want a whole file, as ImageDecoder does.
  const bool is_line = port.shape && port.shape->size() == 1;
  return named == FileFormat::Sound || (named == FileFormat::Picture && is_line) ? FileFormat::Raw
                                                                                 : named.value_or(FileFormat::Raw);
}

}  // namespace

std::optional<FileFormat> format_by_extension(const std::filesystem::path& path) {
  using enum FileFormat;
  static const std::map<std::string, FileFormat> formats{
      {".npy", Npy},   {".npz", Npz},    {".pb", Proto},  {".txt", Text},   {".csv", Text},  {".tsv", Text},
      {".wav", Sound}, {".flac", Sound}, {".ogg", Sound}, {".opus", Sound}, {".mp3", Sound}, {".aiff", Sound}};
  if (has_image_extension(path)) return Picture;
  const auto format = formats.find(extension_of(path));
  return format == formats.end() ? std::nullopt : std::optional(format->second);
}

InputFile::InputFile(const std::filesystem::path& path, const PortDeclaration& port)
    : name(path),
      owner(std::make_shared<const std::string>(read_file(path))),
      bytes(*owner),
      format(format_of(path, bytes, port)) {}

}  // namespace infer
