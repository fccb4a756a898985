#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "handles.hpp"

// A tensor crosses between Python and the engine in one of three forms, which infer/_tensors.py makes and reads:
//
//   array                   a type that NumPy has, or any DLPack tensor on the way in
//   (array, (code, bits))   another type, in integers of its width
//   (strings, shape)        a flat list of str
namespace infer::python {

/// DLPack's code and bits.
using ElementType = std::pair<uint8_t, uint8_t>;

/// Views of a run's inputs, given as a list of (name, tensor), which must outlive this.
class Feed {
 public:
  explicit Feed(const nb::list& named_tensors);

  const char* const* names() const { return names_.data(); }
  const DLTensor* tensors() const { return tensors_.data(); }
  size_t size() const { return tensors_.size(); }

 private:
  DLTensor view_of(nb::handle tensor);
  DLTensor view_of_array(nb::handle array);
  DLTensor view_of_strings(nb::handle strings, nb::handle shape);

  std::vector<const char*> names_;
  std::vector<DLTensor> tensors_;
  std::vector<nb::ndarray<nb::ro>> arrays_;
  std::deque<std::vector<int64_t>> extents_;
  std::deque<std::vector<infer_string>> strings_;
};

/// Hands the tensor's memory to Python, without a copy unless it holds strings.
nb::object to_python(Owned<infer_tensor> tensor);
/// A list of (name, tensor).
nb::list to_python(const infer_result& result);

}  // namespace infer::python
