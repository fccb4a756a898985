#pragma once

#include "program.hpp"

namespace simulator {

struct Launch {
  const Program& program;
  const Function& kernel;
  std::span<const std::byte> local_memory;  ///< As each lane starts with it, with the kernel's arguments in place.
  size_t shared_bytes;
  std::array<size_t, 3> groups{1, 1, 1};
  std::array<size_t, 3> group_size{1, 1, 1};
  std::array<size_t, 3> offset{};
};

/// Runs all its work-groups, in an order that `random` decides. Throws a Fault if they cannot end.
void run(const Launch& launch, std::mt19937& random);

}  // namespace simulator
