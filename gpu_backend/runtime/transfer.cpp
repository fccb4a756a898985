#include "gpu_backend/runtime/transfer.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "gpu_backend/runtime/placement.hpp"

namespace infer {

Transfer::Transfer(Context& context, cl::Buffer small_ports, int64_t small_bytes, std::vector<DevicePort> inputs,
                   std::vector<DevicePort> outputs)
    : context_(context),
      small_ports_(std::move(small_ports)),
      mirror_(context.pinned().take_or_allocate(small_bytes)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)),
      originals_(inputs_.size()) {}

void Transfer::send(const cl::CommandQueue& queue, std::span<const AnyTensor> inputs) {
  const auto suits = [](const AnyTensor& tensor, const DevicePort& port) {
    return type_of(tensor) == port.type && shape_of(tensor) == port.shape;
  };
  if (!std::ranges::equal(inputs, inputs_, suits)) throw std::logic_error("the inputs are not the graph's");
  send_small(queue, inputs);
  for (size_t which = 0; which < inputs.size(); ++which) {
    const DevicePort& port = inputs_[which];
    if (port.bytes() == 0) continue;
    if (const auto* host = std::get_if<Tensor>(&inputs[which])) {
      originals_[which].reset();
      if (!port.is_small) staging_.push_back(context_.send(queue, host->bytes(), port.location));
    } else if (const auto& original = std::get<DeviceTensor>(inputs[which]).placement;
               original != originals_[which].lock() && !original->is_resident) {
      queue.enqueueCopyBuffer(original->location.buffer, port.location.buffer, original->location.offset,
                              port.location.offset, port.bytes());
      originals_[which] = original;
    }
  }
}

void Transfer::send_small(const cl::CommandQueue& queue, std::span<const AnyTensor> inputs) {
  int64_t start = 0;
  int64_t end = 0;
  for (size_t which = 0; which < inputs.size(); ++which) {
    const DevicePort& port = inputs_[which];
    const auto* host = std::get_if<Tensor>(&inputs[which]);
    if (!port.is_small || host == nullptr || port.bytes() == 0) continue;
    std::memcpy(mirror_.get() + port.location.offset, host->bytes().data(), port.bytes());
    start = end == 0 ? port.location.offset : std::min(start, port.location.offset);
    end = std::max(end, port.location.offset + port.bytes());
  }
  if (end == 0) return;
  queue.enqueueWriteBuffer(small_ports_, CL_FALSE, start, end - start, mirror_.get() + start);
  // That also wrote over any inputs between them.
  for (size_t which = 0; const DevicePort& port : inputs_) {
    if (port.is_small && port.location.offset >= start && port.location.offset < end) originals_[which].reset();
    ++which;
  }
}

Transfer::Fetched Transfer::fetch(const cl::CommandQueue& queue, const std::vector<bool>& stays, const Device& device,
                                  const std::shared_ptr<const void>& lender) {
  const auto is_left = [&](size_t which) {
    return which < stays.size() && stays[which] && outputs_[which].bytes() > 0;
  };
  Fetched fetched{};
  int64_t small_end = sizeof fetched.status;
  for (size_t which = 0; const DevicePort& port : outputs_) {
    if (is_left(which++) || port.bytes() == 0) continue;
    const auto& [buffer, offset] = port.location;
    if (port.is_small) {
      small_end = std::max(small_end, offset + port.bytes());
    } else {
      landings_.push_back(context_.pinned().take_or_allocate(port.bytes()));
      queue.enqueueReadBuffer(buffer, CL_FALSE, offset, port.bytes(), landings_.back().get());
    }
  }
  // On NVIDIA's driver, a read that blocks holds up the other queues too.
  queue.enqueueReadBuffer(small_ports_, CL_FALSE, 0, small_end, mirror_.get());
  queue.finish();

  std::memcpy(&fetched.status, mirror_.get(), sizeof fetched.status);
  fetched.outputs.reserve(outputs_.size());
  for (size_t which = 0, block = 0; const DevicePort& port : outputs_) {
    const auto size = static_cast<size_t>(port.bytes());
    if (is_left(which++)) {
      const auto placement = std::make_shared<const Placement>(Placement{device, port.location, lender});
      fetched.outputs.emplace_back(DeviceTensor{port.type, port.shape, placement});
    } else if (port.is_small || size == 0) {
      const std::byte* start = mirror_.get() + (size == 0 ? 0 : port.location.offset);
      fetched.outputs.emplace_back(Tensor::from_bytes(port.type, port.shape, {start, start + size}));
    } else {
      const std::shared_ptr<std::byte>& memory = landings_[block++];
      fetched.outputs.emplace_back(Tensor(port.type, port.shape, {memory.get(), size}, memory));
    }
  }
  landings_.clear();
  staging_.clear();
  return fetched;
}

void Transfer::abandon(const cl::CommandQueue& queue) noexcept {
  clFinish(queue());
  landings_.clear();
  staging_.clear();
}

}  // namespace infer
