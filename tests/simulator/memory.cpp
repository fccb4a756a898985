#include "memory.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <new>

namespace simulator {
namespace {

constexpr std::align_val_t kAlignment{256};

struct Allocations {
  std::mutex mutex;
  std::map<uint64_t, std::span<std::byte>> by_address;
};

/// Never destroyed, since a program may release buffers as it exits.
Allocations& allocations() {
  static Allocations& all = *new Allocations;  // NOLINT(*-non-const-global-variables)
  return all;
}

}  // namespace

Allocation::Allocation(size_t bytes) : start_(static_cast<std::byte*>(operator new(bytes, kAlignment))), size_(bytes) {
  std::ranges::fill(this->bytes(), kPoison);
  const std::scoped_lock lock(allocations().mutex);
  allocations().by_address[address_of(start_.get())] = this->bytes();
}

void Allocation::Release::operator()(std::byte* start) const {
  const std::scoped_lock lock(allocations().mutex);
  allocations().by_address.erase(address_of(start));
  operator delete(start, kAlignment);
}

std::span<std::byte> Allocation::around(uint64_t address, size_t bytes) {
  const std::scoped_lock lock(allocations().mutex);
  const auto after = allocations().by_address.upper_bound(address);
  if (after == allocations().by_address.begin()) throw Fault("the address {:#x} is before every buffer", address);
  const auto& [start, all] = *std::prev(after);
  if (address - start > all.size() || bytes > all.size() - (address - start))
    throw Fault("{} bytes at {} are outside a buffer of {}", bytes, address - start, all.size());
  return all;
}

}  // namespace simulator
