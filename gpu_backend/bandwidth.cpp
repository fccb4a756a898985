#include "gpu_backend/bandwidth.hpp"

#include <algorithm>
#include <bit>
#include <chrono>

#include "embedded/bandwidth.hpp"
#include "gpu_backend/driver/context.hpp"

namespace infer {

double measure_bandwidth(const Device& device) {
  constexpr int64_t kBeyondCaches = int64_t{512} << 20;
  constexpr int kCopies = 4;
  const DeviceInfo& info = device.info();
  const auto bytes = static_cast<int64_t>(std::bit_floor(
      static_cast<uint64_t>(std::min({kBeyondCaches, info.largest_allocation, info.memory_bytes / 16}))));
  return translating_errors([&] {
    const Context& context = device.context();
    const cl::Buffer from = context.allocate(bytes);
    const cl::Buffer to = context.allocate(bytes);
    cl::Kernel copy(context.build(kBandwidthSource), "copy_words");
    set_arguments(copy, from, to);
    context.queue().enqueueFillBuffer(from, cl_uint{1}, 0, bytes);

    double best = 0;
    for (int round = 0; round < kCopies; ++round) {
      context.queue().finish();
      const auto start = std::chrono::steady_clock::now();
      context.queue().enqueueNDRangeKernel(copy, cl::NullRange, cl::NDRange(bytes / sizeof(cl_uint4)));
      context.queue().finish();
      const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
      best = std::max(best, 2 * static_cast<double>(bytes) / time.count());
    }
    return best;
  });
}

}  // namespace infer
