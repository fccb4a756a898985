#include "gpu_backend/runtime/transfer.hpp"

#include <algorithm>
#include <cstring>
#include <future>
#include <stdexcept>

namespace infer {
namespace {

/// One core cannot fill pinned memory as fast as a GPU empties it.
void copy_on_several_cores(std::span<const std::byte> from, std::byte* to) {
  constexpr size_t kSmallestPart = 2 << 20;
  constexpr size_t kMostParts = 8;
  const size_t part = std::max(kSmallestPart, from.size() / kMostParts + 1);
  std::vector<std::future<void>> copies;
  for (; from.size() > part; from = from.subspan(part), to += part) {
    copies.push_back(std::async(std::launch::async, [=] { std::memcpy(to, from.data(), part); }));
  }
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

}  // namespace

Transfer::Transfer(const Context& context, std::span<const DeviceTensor> inputs, std::span<const DeviceTensor> outputs)
    : context_(context) {
  const auto parcel_for = [&](const DeviceTensor& tensor) {
    const int64_t bytes = element_count(tensor.shape) * size_of(tensor.type);
    return Parcel{tensor, static_cast<size_t>(bytes), context.allocate_pinned(bytes)};
  };
  std::ranges::transform(inputs, std::back_inserter(inputs_), parcel_for);
  std::ranges::transform(outputs, std::back_inserter(outputs_), parcel_for);
}

void Transfer::pack(std::span<const Tensor> inputs, size_t skipped) {
  const auto suits = [](const Tensor& tensor, const Parcel& parcel) {
    return tensor.type() == parcel.tensor.type && tensor.shape() == parcel.tensor.shape;
  };
  if (!std::ranges::equal(inputs, inputs_, suits)) throw std::logic_error("the inputs are not the graph's");
  skipped_ = skipped;
  for (size_t which = skipped; const Tensor& input : inputs.subspan(skipped))
    copy_on_several_cores(input.bytes(), inputs_[which++].pinned.get());
}

void Transfer::send(bool overlaps) {
  for (auto& [tensor, bytes, pinned, landing] : std::span(inputs_).subspan(skipped_)) {
    if (bytes == 0) continue;
    const auto& [buffer, offset] = tensor.location;
    if (!overlaps) {
      context_.queue().enqueueWriteBuffer(buffer, CL_FALSE, offset, bytes, pinned.get());
      continue;
    }
    if (landing() == nullptr) landing = context_.allocate(static_cast<int64_t>(bytes));
    std::vector<cl::Event> landed(1);
    context_.copy_queue().enqueueWriteBuffer(landing, CL_FALSE, 0, bytes, pinned.get(), nullptr, landed.data());
    context_.copy_queue().flush();
    context_.queue().enqueueCopyBuffer(landing, buffer, 0, offset, bytes, &landed);
  }
}

void Transfer::fetch() {
  for (const Parcel& parcel : outputs_) {
    if (parcel.bytes == 0) continue;
    const auto& [buffer, offset] = parcel.tensor.location;
    context_.queue().enqueueReadBuffer(buffer, CL_FALSE, offset, parcel.bytes, parcel.pinned.get(), nullptr, &fetched_);
  }
  context_.queue().flush();
}

std::vector<Tensor> Transfer::unpack() const {
  if (fetched_() != nullptr) fetched_.wait();
  std::vector<Tensor> tensors;
  for (const auto& [tensor, bytes, pinned, landing] : outputs_) {
    tensors.push_back(Tensor::from_bytes(tensor.type, tensor.shape, {pinned.get(), pinned.get() + bytes}));
  }
  return tensors;
}

}  // namespace infer
