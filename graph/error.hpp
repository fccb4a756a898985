#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace infer {

/// Whose fault a failure is. The command's exit status follows from it.
enum class Fault { Usage, Model, Device };

/// A failure that the user can act on. Its message names the thing, what was wrong, and the way out.
/// A broken invariant of our own is a std::logic_error instead.
template <Fault fault>
class Error : public std::runtime_error {
 public:
  template <class... Arguments>
  explicit Error(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

using UsageError = Error<Fault::Usage>;    ///< Bad arguments, or a bad input or output file.
using ModelError = Error<Fault::Model>;    ///< An invalid or unsupported model.
using DeviceError = Error<Fault::Device>;  ///< No device, or the device failed.

}  // namespace infer
