#include "tools/files/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "engine/files/file.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::array kTypes{DataType::Bool, DataType::I8,  DataType::U8,  DataType::I16, DataType::U16, DataType::I32,
                            DataType::U32,  DataType::I64, DataType::U64, DataType::F16, DataType::F32, DataType::F64};

/// NumPy's name for a type, without the byte order: "f4".
std::string code_of(DataType type) { return fmt::format("{}{}", name_of(type).front(), size_of(type)); }

struct Header {
  DataType type;
  bool is_big_endian;
  bool is_fortran_order;
  Shape shape;
};

/// What follows a key's colon in the header's dictionary.
std::string_view entry(std::string_view dictionary, std::string_view key) {
  const size_t start = dictionary.find_first_not_of(": ", dictionary.find(':', dictionary.find(key)));
  if (start == std::string_view::npos) throw UsageError("its header has no \"{}\"", key);
  return dictionary.substr(start);
}

Shape parse_shape(std::string_view tuple) {
  tuple = tuple.substr(0, tuple.find(')'));
  Shape shape;
  // Python 2 wrote an L after each extent.
  for (size_t start = 0; (start = tuple.find_first_not_of("(, L", start)) != std::string_view::npos;) {
    const auto [end, failure] = std::from_chars(tuple.begin() + start, tuple.end(), shape.emplace_back());
    if (failure != std::errc{}) throw UsageError("its header has no valid shape");
    start = end - tuple.begin();
  }
  return shape;
}

Header parse_header(std::string_view dictionary) {
  std::string_view code = entry(dictionary, "descr");
  if (code.starts_with('[')) throw UsageError("it holds records; save a plain array of numbers");
  code = code.substr(1, code.find(code.front(), 1) - 1);
  const auto* type = std::ranges::find_if(kTypes, [&](DataType known) { return code.ends_with(code_of(known)); });
  if (type == kTypes.end()) {
    throw UsageError("its elements have the type \"{}\"; save booleans, integers or floats of up to 64 bits", code);
  }
  return {*type, code.starts_with('>'), entry(dictionary, "fortran_order").starts_with("True"),
          parse_shape(entry(dictionary, "shape"))};
}

std::vector<std::byte> in_row_order(std::span<const std::byte> columns, const Shape& shape, int64_t width) {
  std::vector<std::byte> rows(columns.size());
  Shape position(shape.size());
  for (size_t to = 0; to < rows.size(); to += width, next_position(position, shape)) {
    int64_t from = 0;
    for (size_t axis = shape.size(); axis-- > 0;) from = from * shape[axis] + position[axis];
    std::memcpy(&rows[to], &columns[from * width], width);
  }
  return rows;
}

Tensor decode(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < kMagic.size() + 6) {
    throw UsageError("it does not start as the files of numpy.save do");
  }
  const DataType length_type = bytes[kMagic.size()] == 1 ? DataType::U16 : DataType::U32;
  bytes.remove_prefix(kMagic.size() + 2);
  const auto length = static_cast<size_t>(to_integer(load_element(length_type, bytes_of(bytes).data())));
  bytes.remove_prefix(size_of(length_type));
  if (length > bytes.size()) throw UsageError("it is cut short");
  const Header header = parse_header(bytes.substr(0, length));

  const std::span data = bytes_of(bytes.substr(length));
  const int64_t width = size_of(header.type);
  if (const int64_t needed = element_count(header.shape) * width; std::ssize(data) != needed) {
    throw UsageError("its shape {} needs {} bytes, but it holds {}", to_string(header.shape), needed, data.size());
  }
  std::vector<std::byte> elements =
      header.is_fortran_order ? in_row_order(data, header.shape, width) : std::vector(data.begin(), data.end());
  if (header.is_big_endian) {
    for (auto element = elements.begin(); element != elements.end(); element += width) {
      std::reverse(element, element + width);
    }
  }
  return Tensor::from_bytes(header.type, header.shape, std::move(elements));
}

}  // namespace

Tensor decode_npy(std::string_view bytes, std::string_view source) {
  try {
    return decode(bytes);
  } catch (const std::runtime_error& error) {
    throw UsageError("cannot read {} as a NumPy array: {}", source, error.what());
  }
}

std::string npy_header(DataType type, const Shape& shape) {
  std::string extents;
  for (const int64_t extent : shape) extents += fmt::format("{:{}}, ", extent, extents.empty() ? 16 : 1);
  const std::string dictionary = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                             size_of(type) == 1 ? '|' : '<', code_of(type), extents);
  // The format asks for elements that start at a multiple of 64.
  constexpr int64_t kPrefix = kMagic.size() + 4;
  const int64_t length = round_up(kPrefix + std::ssize(dictionary) + 1, 64) - kPrefix;
  return fmt::format("{}\1{}{}{}{:{}}\n", kMagic, '\0', static_cast<char>(length % 256),
                     static_cast<char>(length / 256), dictionary, length - 1);
}

Tensor in_numpy_type(const Tensor& tensor) {
  if (tensor.type() == DataType::String)
    throw UsageError("strings can be saved only as .pb; use --format pb or --json");
  if (std::ranges::count(kTypes, tensor.type()) > 0) return tensor;
  return tensor.converted(is_float(tensor.type()) ? DataType::F32 : DataType::I8);
}

std::string encode_npy(const Tensor& tensor) {
  const Tensor array = in_numpy_type(tensor);
  return npy_header(array.type(), array.shape()).append(text_of(array.bytes()));
}

}  // namespace infer
