#include "tensors.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <numeric>
#include <span>
#include <string_view>

namespace infer::python {
namespace {

constexpr DLDevice kHost{kDLCPU, 0};

bool numpy_has(DLDataType type) {
  return type.bits >= 8 &&
         (type.code == kDLInt || type.code == kDLUInt || type.code == kDLFloat || type.code == INFER_BOOL);
}

}  // namespace

Feed::Feed(const nb::list& named_tensors) {
  for (const nb::handle entry : named_tensors) {
    names_.push_back(nb::cast<const char*>(entry[0]));
    tensors_.push_back(view_of(nb::object(entry[1])));
  }
  // No names at all would mean "in the model's order".
  names_.push_back(nullptr);
}

DLTensor Feed::view_of(nb::handle tensor) {
  if (!nb::isinstance<nb::tuple>(tensor)) return view_of_array(tensor);
  const nb::object elements = tensor[0];
  const nb::object detail = tensor[1];
  if (nb::isinstance<nb::list>(elements)) return view_of_strings(elements, detail);
  DLTensor view = view_of_array(elements);
  const auto [code, bits] = nb::cast<ElementType>(detail);
  view.dtype = {code, bits, 1};
  return view;
}

DLTensor Feed::view_of_array(nb::handle array) {
  const auto& held = arrays_.emplace_back(nb::cast<nb::ndarray<nb::ro>>(array, /*convert=*/false));
  const size_t rank = held.ndim();
  std::vector<int64_t>& extents = extents_.emplace_back(held.shape_ptr(), held.shape_ptr() + rank);
  extents.insert(extents.end(), held.stride_ptr(), held.stride_ptr() + rank);
  return {.data = held.data_handle(),
          .device = kHost,
          .ndim = static_cast<int>(rank),
          .dtype = {held.dtype().code, held.dtype().bits, held.dtype().lanes},
          .shape = extents.data(),
          .strides = extents.data() + rank,
          .byte_offset = held.byte_offset()};
}

DLTensor Feed::view_of_strings(nb::handle strings, nb::handle shape) {
  std::vector<int64_t>& extents = extents_.emplace_back(nb::cast<std::vector<int64_t>>(shape));
  std::vector<infer_string>& elements = strings_.emplace_back();
  for (const nb::handle string : strings) {
    const auto text = nb::cast<std::string_view>(string);
    elements.push_back({text.data(), text.size()});
  }
  return {.data = elements.data(),
          .device = kHost,
          .ndim = static_cast<int>(extents.size()),
          .dtype = {INFER_STRING, 8 * sizeof(infer_string), 1},
          .shape = extents.data()};
}

nb::object to_python(Owned<infer_tensor> tensor) {
  const DLTensor view = *infer_tensor_view(tensor.get());
  const std::vector<size_t> shape(view.shape, view.shape + view.ndim);
  void* const data = static_cast<char*>(view.data) + view.byte_offset;

  if (view.dtype.code == INFER_STRING) {
    const size_t count = std::reduce(shape.begin(), shape.end(), size_t{1}, std::multiplies());
    nb::list strings;
    for (const infer_string& string : std::span(static_cast<const infer_string*>(data), count)) {
      strings.append(nb::str(string.data, string.size));
    }
    return nb::make_tuple(strings, shape);
  }

  const nb::capsule owner(tensor.release(),
                          [](void* held) noexcept { infer_tensor_free(static_cast<infer_tensor*>(held)); });
  const auto array_of = [&](uint8_t code, uint8_t bits) {
    return nb::ndarray<nb::numpy>(data, shape.size(), shape.data(), owner, nullptr, {code, bits, 1}).cast();
  };
  if (numpy_has(view.dtype)) return array_of(view.dtype.code, view.dtype.bits);
  return nb::make_tuple(array_of(kDLInt, view.dtype.bits < 8 ? 8 : view.dtype.bits),
                        ElementType(view.dtype.code, view.dtype.bits));
}

nb::list to_python(const infer_result& result) {
  nb::list named_tensors;
  for (size_t index = 0; index < infer_result_count(&result); ++index) {
    infer_tensor* tensor = nullptr;
    check(infer_result_keep(&result, index, &tensor));
    named_tensors.append(nb::make_tuple(infer_result_name(&result, index), to_python({tensor, infer_tensor_free})));
  }
  return named_tensors;
}

}  // namespace infer::python
