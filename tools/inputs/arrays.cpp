#include "tools/inputs/arrays.hpp"

#include <algorithm>
#include <cmath>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "engine/images/image_format.hpp"
#include "graph/data/strings.hpp"
#include "graph/error.hpp"
#include "importer/tensor_proto.hpp"
#include "tools/files/json_array.hpp"
#include "tools/files/npy.hpp"
#include "tools/files/npz.hpp"
#include "tools/files/number_table.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// The port's shape for so many elements. The last open dimension takes up the count, and any other is 1.
std::optional<Shape> shape_for(const PortDeclaration& port, int64_t count) {
  if (!port.shape) return Shape{count};
  Shape shape = smallest_shape(port);
  const int64_t least = element_count(shape);
  const std::vector<size_t> open = open_axes(port);
  if (!open.empty() && least > 0) shape[open.back()] = count / least;
  if (element_count(shape) != count) return std::nullopt;
  return shape;
}

/// Throws unless the number of elements decides the shape, once the batch is taken to be 1.
void require_one_open_dimension(const PortDeclaration& port, const std::string& source) {
  const std::vector<size_t> open = open_axes(port);
  if (open.size() - std::ranges::count(open, 0) > 1) {
    throw UsageError("the size of {} does not decide the shape of {}; add --shape or --dim, or use a .npy file", source,
                     describe(port));
  }
}

std::string likely_cause(std::string_view bytes, int64_t needed, DataType type) {
  const int64_t held = std::ssize(bytes);
  if (bytes.starts_with("\x93NUMPY")) return "It starts as a NumPy file does: does its name lack the .npy?";
  if (has_image_signature(bytes)) return "It starts as an image does: does its name lack the .jpg or .png?";
  if (held == 0) return "The file is empty.";
  const bool is_real = is_float(type);
  const std::string_view ratio = held == 2 * needed ? "twice" : (2 * held == needed ? "half" : "");
  for (const int64_t width : {1, 2, 4, 8}) {
    if (held * size_of(type) != needed * width) continue;
    const std::string guess = width == 1 ? "uint8" : fmt::format("{}{}", is_real ? "float" : "int", 8 * width);
    return ratio.empty() ? fmt::format("That is {} a value: was it saved as {}?", counted(width, "byte"), guess)
                         : fmt::format("That is exactly {} as many: was it saved as {}?", ratio, guess);
  }
  if (needed > 0 && held % needed == 0) {
    return fmt::format("That is exactly {0} times as many: does it hold a batch of {0}?", held / needed);
  }
  return "A raw file holds the values alone, little-endian and in row order.";
}

Tensor decode_raw(const InputFile& file, const PortDeclaration& port, std::string_view role) {
  const auto& [source, owner, bytes, format] = file;
  require_one_open_dimension(port, source);
  const int64_t width = size_of(port.type);
  const int64_t held = std::ssize(bytes);
  const std::optional<Shape> shape = shape_for(port, held / width);
  const int64_t least = width * (port.shape ? element_count(smallest_shape(port)) : 1);
  if (!shape || held % width != 0 || (held == 0 && least != 0)) {
    throw UsageError("{} holds {}, but {} {} needs {}{}.\n{}", source, counted(held, "byte"), role, describe(port),
                     has_open_shape(port) ? "a multiple of " : "", with_commas(least),
                     likely_cause(bytes, least, port.type));
  }
  return {port.type, *shape, bytes_of(bytes), owner};
}

/// Whether lines of so many numbers are whole rows, planes or larger blocks of a shape.
bool is_block_of(int64_t columns, std::span<const int64_t> shape) {
  return element_count(shape) == columns || (!shape.empty() && is_block_of(columns, shape.subspan(1)));
}

/// Gives the numbers of a text the port's shape. Lines matter only where that shape is open.
Tensor shaped_table(const Tensor& table, const PortDeclaration& port, std::string_view role,
                    const std::string& source) {
  const bool is_open = has_open_shape(port);
  const bool has_rows = table.shape().size() == 2;
  if (is_open && has_rows && fitted_shape(port, table.shape())) return table;
  if (is_open && !has_rows) throw UsageError("the lines of {} do not all hold equally many numbers", source);
  require_one_open_dimension(port, source);
  const std::optional<Shape> shape = shape_for(port, table.size());
  if (shape && (!is_open || table.shape()[1] == 1 || is_block_of(table.shape()[1], *shape))) {
    return table.reshaped(*shape);
  }
  throw UsageError("{} holds {}{}, but {} {} needs {}{}", source, counted(table.size(), "number"),
                   has_rows ? " in " + counted(table.shape()[0], "line") : "", role, describe(port),
                   is_open ? "lines of " : "", with_commas(element_count(smallest_shape(port))));
}

std::vector<Tensor> decode_proto(std::string_view bytes, const PortDeclaration& port, const std::string& source) {
  try {
    return read_port_proto(bytes_of(bytes), port);
  } catch (const std::runtime_error& error) {
    throw UsageError("cannot read {}: {}", source, error.what());
  }
}

/// Gives a flat list the port's shape, if that takes so many elements.
Tensor shaped_list(const Tensor& list, const PortDeclaration& port) {
  return list.shape().size() == 1 ? list.reshaped(shape_for(port, list.size()).value_or(list.shape())) : list;
}

/// Each line as it is, without its end.
Tensor decode_strings(const InputFile& file) {
  const std::vector<std::string> lines = lines_of(file.bytes, file.name);
  return string_tensor({std::ssize(lines)}, lines);
}

Tensor pick_member(const InputFile& file, const std::string& name) {
  const std::vector<ArchiveMember> members = decode_npz(file.bytes, file.name);
  const auto member = members.size() == 1 ? members.begin() : std::ranges::find(members, name, &ArchiveMember::name);
  if (member == members.end()) {
    throw UsageError("{} has no array \"{}\"; it holds {}", file.name, name, quoted_list(names_of(members)));
  }
  return decode_npy(member->npy, file.name);
}

/// Converts, and objects where a value comes out as another number altogether.
Tensor convert(const Tensor& array, const PortDeclaration& input, std::string_view source) {
  if (array.type() == input.type) return array;
  if (array.type() == DataType::String || input.type == DataType::String) {
    throw UsageError("{} holds {} values, which cannot fill input {}", source, name_of(array.type()), describe(input));
  }
  Tensor result = array.converted(input.type);
  bool is_exact = true;
  for (int64_t offset = 0; offset < array.size(); ++offset) {
    const double before = to_double(array.at(offset));
    const double after = to_double(result.at(offset));
    if (before == after || (std::isnan(before) && std::isnan(after))) continue;
    is_exact = false;
    if (is_float(input.type) ? std::isinf(after) : !(std::abs(after - before) < 1)) {
      throw UsageError("{} holds {}, which is outside the range of input {}", source, before, describe(input));
    }
  }
  if (!is_exact) {
    print_note(fmt::format("converting {} to {} for input \"{}\" loses precision", name_of(array.type()),
                           name_of(input.type), input.name));
  }
  return result;
}

}  // namespace

std::vector<Tensor> decode_arrays(const InputFile& file, const PortDeclaration& port, std::string_view role) {
  if (file.format == FileFormat::Proto) return decode_proto(file.bytes, port, file.name);
  if (file.format == FileFormat::Json) {
    const Tensor array = decode_json_array(file.bytes, file.name);
    if (array.shape().size() == 1) require_one_open_dimension(port, file.name);
    return {shaped_list(array, port)};
  }
  if (port.type == DataType::String) {
    if (file.format == FileFormat::Text) return {shaped_list(decode_strings(file), port)};
    throw UsageError("{} takes a .pb file, a JSON list, or a .txt with a string a line", describe(port));
  }
  switch (file.format) {
    case FileFormat::Npy: return {decode_npy(file.bytes, file.name)};
    case FileFormat::Npz: return {pick_member(file, port.name)};
    case FileFormat::Text: return {shaped_table(decode_number_table(file.bytes, file.name), port, role, file.name)};
    case FileFormat::Raw: return {decode_raw(file, port, role)};
    default:
      throw UsageError("{} is an image or a recording, but {} {} takes an array", file.name, role, describe(port));
  }
}

Tensor fit_array(const Tensor& array, const PortDeclaration& input, std::string_view source) {
  if (const std::optional<Shape> shape = fitted_shape(input, array.shape())) {
    return convert(array.reshaped(*shape), input, source);
  }
  Shape channels_first = array.shape();
  if (channels_first.size() >= 3) std::rotate(channels_first.end() - 3, channels_first.end() - 1, channels_first.end());
  throw UsageError("{} has the shape {}, which does not fit input {}{}", source, to_string(array.shape()),
                   describe(input),
                   fitted_shape(input, channels_first) ? ".\nIts channels seem to come last: transpose it." : "");
}

}  // namespace infer
