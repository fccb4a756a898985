#include "gpu_backend/device_tensor.hpp"

#include <utility>

#include "gpu_backend/runtime/placement.hpp"

namespace infer {
namespace {

std::shared_ptr<const Placement> in_spare_buffer(const Device& device, int64_t bytes) {
  std::optional<BufferPool::Entry> spare = device.context().spare_buffers().take(bytes);
  if (!spare) spare = {device.context().allocate(bytes), bytes};
  const std::shared_ptr<const void> lender(
      nullptr, [device, entry = *spare](const void*) { device.context().spare_buffers().give(entry); });
  return std::make_shared<const Placement>(Placement{device, {spare->buffer}, lender});
}

}  // namespace

DataType type_of(const AnyTensor& tensor) {
  const auto* host = std::get_if<Tensor>(&tensor);
  return host != nullptr ? host->type() : std::get<DeviceTensor>(tensor).type;
}

const Shape& shape_of(const AnyTensor& tensor) {
  const auto* host = std::get_if<Tensor>(&tensor);
  return host != nullptr ? host->shape() : std::get<DeviceTensor>(tensor).shape;
}

Tensor to_host(const AnyTensor& tensor) {
  const auto* remote = std::get_if<DeviceTensor>(&tensor);
  if (remote == nullptr) return std::get<Tensor>(tensor);
  std::vector<std::byte> bytes(remote->bytes());
  translating_errors([&] {
    const auto& [buffer, offset] = remote->placement->location;
    const QueuePool::Turn turn(remote->placement->device.context().queues());
    if (!bytes.empty()) turn.queue().enqueueReadBuffer(buffer, CL_TRUE, offset, bytes.size(), bytes.data());
  });
  return Tensor::from_bytes(remote->type, remote->shape, std::move(bytes));
}

DeviceTensor to_device(const Device& device, const AnyTensor& tensor) {
  const auto* host = std::get_if<Tensor>(&tensor);
  if (host == nullptr) return std::get<DeviceTensor>(tensor);
  return translating_errors([&] {
    DeviceTensor remote{host->type(), host->shape(), in_spare_buffer(device, std::ssize(host->bytes()))};
    const QueuePool::Turn turn(device.context().queues());
    const auto staging = device.context().send(turn.queue(), host->bytes(), remote.placement->location);
    turn.queue().finish();
    return remote;
  });
}

std::vector<DeviceTensor> resident_zeros(const Device& device, const std::vector<std::pair<DataType, Shape>>& kinds) {
  std::vector<DeviceTensor> tensors;
  std::vector<int64_t> sizes;
  for (const auto& [type, shape] : kinds) sizes.push_back(tensors.emplace_back(DeviceTensor{type, shape}).bytes());
  translating_errors([&] {
    const Context& context = device.context();
    for (size_t which = 0; const Location& location : context.allocate_together(sizes)) {
      if (location.offset == 0) {
        context.queue().enqueueFillBuffer(location.buffer, cl_uchar{0}, 0, location.buffer.getInfo<CL_MEM_SIZE>());
      }
      tensors[which++].placement = std::make_shared<const Placement>(Placement{device, location, nullptr, true});
    }
    context.queue().finish();
  });
  return tensors;
}

void JoinedTensor::append(const AnyTensor& part) {
  const int64_t rows = shape_.empty() ? 0 : shape_[0];
  type_ = type_of(part);
  shape_ = shape_of(part);
  shape_.at(0) += rows;
  if (const auto* host = std::get_if<Tensor>(&part)) {
    on_host_.insert(on_host_.end(), host->bytes().begin(), host->bytes().end());
    return;
  }
  const auto& remote = std::get<DeviceTensor>(part);
  translating_errors([&] {
    const Device& device = remote.placement->device;
    const QueuePool::Turn turn(device.context().queues());
    if (bytes_ + remote.bytes() > room_) {
      room_ = std::max(bytes_ + remote.bytes(), std::min(2 * room_, device.info().largest_allocation));
      const std::shared_ptr<const Placement> larger = in_spare_buffer(device, room_);
      if (bytes_ > 0)
        turn.queue().enqueueCopyBuffer(on_device_->location.buffer, larger->location.buffer, 0, 0, bytes_);
      turn.queue().finish();
      on_device_ = larger;
    }
    const auto& [buffer, offset] = remote.placement->location;
    turn.queue().enqueueCopyBuffer(buffer, on_device_->location.buffer, offset, bytes_, remote.bytes());
    turn.queue().finish();
  });
  bytes_ += remote.bytes();
}

AnyTensor JoinedTensor::finish() && {
  if (on_device_) return DeviceTensor{type_, shape_, on_device_};
  return Tensor::from_bytes(type_, shape_, std::move(on_host_));
}

}  // namespace infer
