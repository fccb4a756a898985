#include "machine.hpp"

namespace simulator {
namespace {

void require_aligned(uint64_t address, size_t alignment) {
  if ((address & (alignment - 1)) != 0) throw Fault("the address {:#x} is no multiple of {}", address, alignment);
}

}  // namespace

void Postponed::end_batch(Mask lanes) {
  each_lane(lanes, [&](int lane) { lanes_[lane].ended.push_back(std::exchange(lanes_[lane].open, {})); });
}

void Postponed::finish_all_but(Mask lanes, size_t batches) {
  each_lane(lanes, [&](int lane) {
    std::vector<Batch>& ended = lanes_[lane].ended;
    for (; ended.size() > batches; ended.erase(ended.begin())) {
      for (const std::function<void()>& work : ended.front()) work();
    }
  });
}

std::byte* Group::in_shared(uint32_t address, size_t bytes, size_t alignment) {
  require_aligned(address, alignment);
  if (address < kFirstSharedByte || address + bytes > shared.size())
    throw Fault("{} bytes at {} are outside shared memory, which ends at {}", bytes, address, shared.size());
  return &shared[address];
}

std::byte* Group::in_global(uint64_t address, size_t bytes, size_t alignment) {
  require_aligned(address, alignment);
  const auto offset = [&] { return address - address_of(last_buffer.data()); };
  if (offset() >= last_buffer.size() || offset() + bytes > last_buffer.size())
    last_buffer = Allocation::around(address, bytes);
  return last_buffer.data() + offset();
}

std::byte* Warp::in_local(int lane, uint32_t address, size_t bytes) {
  const size_t part = local.size() / kWarpSize;
  if (address + bytes > part) throw Fault("{} bytes at {} are outside a lane's {}", bytes, address, part);
  return &local[lane * part + address];
}

}  // namespace simulator
