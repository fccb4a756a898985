#include "tools/inputs/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "graph/error.hpp"
#include "importer/tensor_proto.hpp"
#include "tools/files/file.hpp"
#include "tools/files/npy.hpp"
#include "tools/files/words.hpp"
#include "tools/reports/terminal.hpp"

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

Tensor decode_raw(std::string bytes, const PortDeclaration& port, std::string_view role, const std::string& source) {
  require_one_open_dimension(port, source);
  const int64_t width = size_of(port.type);
  const int64_t held = std::ssize(bytes);
  const std::optional<Shape> shape = shape_for(port, held / width);
  const int64_t least = width * (port.shape ? element_count(smallest_shape(port)) : 1);
  if (!shape || held % width != 0 || (held == 0 && least != 0)) {
    const bool is_open = !port.shape || !open_axes(port).empty();
    throw UsageError("{} holds {}, but {} {} needs {}{}.\n{}", source, counted(held, "byte"), role, describe(port),
                     is_open ? "a multiple of " : "", with_commas(least), likely_cause(bytes, least, port.type));
  }
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {port.type, *shape, bytes_of(*owner), owner};
}

Tensor decode_proto(std::string_view bytes, const std::string& source) {
  try {
    return read_tensor_proto(bytes_of(bytes));
  } catch (const std::runtime_error& error) {
    throw UsageError("cannot read {} as an ONNX tensor: {}", source, error.what());
  }
}

/// Converts, and objects where a value comes out as another number altogether.
Tensor convert(const Tensor& array, const PortDeclaration& input, std::string_view source) {
  if (array.type() == input.type) return array;
  const Tensor result = array.converted(input.type);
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

Tensor read_array(const std::filesystem::path& path, const PortDeclaration& port, std::string_view role) {
  const std::string extension = extension_of(path);
  const std::string source = path.string();
  if (extension == ".npy") return decode_npy(read_file(path), source);
  if (extension == ".pb") return decode_proto(read_file(path), source);
  return decode_raw(read_file(path), port, role, source);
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
