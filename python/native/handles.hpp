#pragma once

#include <infer/infer.h>
#include <nanobind/nanobind.h>

#include <memory>
#include <stdexcept>

namespace infer::python {

namespace nb = nanobind;

/// Becomes the Python exception of its status.
struct Failure : std::runtime_error {
  explicit Failure(infer_status failed) : std::runtime_error(infer_last_error()), status(failed) {}
  infer_status status;
};

inline void check(infer_status status) {
  if (status != INFER_OK) throw Failure(status);
}

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

/// Calls a function of the C interface whose last argument receives a handle. Other Python threads run meanwhile.
template <typename Handle>
Owned<Handle> make(void (*deleter)(Handle*), auto function, auto... arguments) {
  const nb::gil_scoped_release released;
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, deleter};
}

}  // namespace infer::python
