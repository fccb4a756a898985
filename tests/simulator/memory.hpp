#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <stdexcept>

namespace simulator {

/// What a GPU would refuse or leave undefined, or what the simulator lacks.
struct Fault : std::runtime_error {
  template <class... Arguments>
  explicit Fault(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error(fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

/// What memory holds before it is written. It makes a NaN in every format.
constexpr std::byte kPoison{0xFF};

/// Global memory. Its address on the device is the host's.
class Allocation {
 public:
  explicit Allocation(size_t bytes);

  std::span<std::byte> bytes() const { return {start_.get(), size_}; }
  /// The one that holds these bytes. Throws a Fault if none does.
  static std::span<std::byte> around(uint64_t address, size_t bytes);

 private:
  struct Release {
    void operator()(std::byte* start) const;
  };

  std::unique_ptr<std::byte, Release> start_;
  size_t size_;
};

inline uint64_t address_of(const std::byte* byte) { return reinterpret_cast<uint64_t>(byte); }

}  // namespace simulator
