#include "gpu_backend/tokens/token_kernels.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <utility>

#include "embedded/token_kernels.hpp"
#include "gpu_backend/runtime/placement.hpp"

namespace infer {
namespace {

/// As in token_kernels.cl.
struct RowBlock {
  int64_t from;
  int64_t to;
  int64_t from_stride;
  int64_t to_stride;
  int64_t count;
  int64_t heads;
};

RowBlock block_of(const RowCopy& copy) {
  constexpr int64_t kUnit = 2;
  const int64_t heads = copy.from->shape.at(1);
  const int64_t row = copy.from->shape.at(3) * size_of(copy.from->type) / kUnit;
  const int64_t from_stride = copy.from->shape[2] * row;
  const int64_t to_stride = copy.to->shape.at(2) * row;
  return {.from = copy.from->placement->location.offset / kUnit + copy.item * heads * from_stride,
          .to = copy.to->placement->location.offset / kUnit + copy.item * heads * to_stride + copy.first_row * row,
          .from_stride = from_stride,
          .to_stride = to_stride,
          .count = copy.count * row,
          .heads = heads};
}

}  // namespace

class TokenKernels::Implementation {
 public:
  explicit Implementation(Device device) : device_(std::move(device)), context_(device_.context()) {
    const cl::Program program = context_.build(kTokenKernelsSource);
    copy_rows_ = cl::Kernel(program, "copy_rows");
    choose_tokens_ = cl::Kernel(program, "choose_tokens");
    copy_group_ = group_size(copy_rows_, 128);
    choice_group_ = group_size(choose_tokens_, 1024);
  }

  void copy(std::span<const RowCopy> copies) {
    const QueuePool::Turn turn(context_.queues());
    enqueue_copies(turn.queue(), copies);
    turn.queue().finish();
  }

  std::vector<int64_t> choose(const DeviceTensor& logits, const Sampling& sampling, int64_t step, int64_t first_item,
                              std::span<const RowCopy> copies) {
    const int64_t count = logits.shape.back();
    if (count > int64_t{1} << std::numeric_limits<float>::digits) throw ModelError("{} tokens are too many", count);
    const int64_t rows = element_count(logits.shape) / count;
    const int64_t bytes = rows * int64_t{sizeof(cl_int)};
    chosen_.reserve(context_, bytes);
    const auto& [buffer, offset] = logits.placement->location;
    const double sharpness = sampling.temperature == 0 ? 0 : std::clamp(1 / sampling.temperature, 1e-30, 1e30);
    set_arguments(choose_tokens_, buffer, cl_ulong{offset / sizeof(float)}, static_cast<cl_uint>(count),
                  static_cast<float>(sharpness), static_cast<float>(sampling.top_k < count ? sampling.top_k : 0),
                  static_cast<float>(sampling.top_p), sampling.seed, step, first_item, chosen_.on_device,
                  cl::Local(choice_group_ * 2 * sizeof(float)));
    const QueuePool::Turn turn(context_.queues());
    turn.queue().enqueueNDRangeKernel(choose_tokens_, cl::NullRange, rows * choice_group_, choice_group_);
    enqueue_copies(turn.queue(), copies);
    turn.queue().enqueueReadBuffer(chosen_.on_device, CL_FALSE, 0, bytes, chosen_.on_host.get());
    turn.queue().finish();
    const auto* chosen = reinterpret_cast<const cl_int*>(chosen_.on_host.get());
    return {chosen, chosen + rows};
  }

 private:
  /// A buffer, and pinned memory for its contents.
  struct Mirrored {
    cl::Buffer on_device;
    std::shared_ptr<std::byte> on_host;
    int64_t room = 0;

    void reserve(Context& context, int64_t bytes) {
      if (bytes > room) *this = {context.allocate(bytes), context.pinned().take_or_allocate(bytes), bytes};
    }
  };

  void enqueue_copies(const cl::CommandQueue& queue, std::span<const RowCopy> copies) {
    if (copies.empty()) return;
    std::map<std::pair<cl_mem, cl_mem>, std::vector<RowBlock>> by_buffers;
    for (const RowCopy& copy : copies) {
      by_buffers[{copy.from->placement->location.buffer(), copy.to->placement->location.buffer()}].push_back(
          block_of(copy));
    }
    const int64_t bytes = std::ssize(copies) * int64_t{sizeof(RowBlock)};
    blocks_.reserve(context_, bytes);
    auto* end = reinterpret_cast<RowBlock*>(blocks_.on_host.get());
    for (const auto& [buffers, blocks] : by_buffers) end = std::ranges::copy(blocks, end).out;
    queue.enqueueWriteBuffer(blocks_.on_device, CL_FALSE, 0, bytes, blocks_.on_host.get());
    for (cl_uint first = 0; const auto& [buffers, blocks] : by_buffers) {
      set_arguments(copy_rows_, cl::Buffer(buffers.first, /*retainObject=*/true), cl::Buffer(buffers.second, true),
                    blocks_.on_device, first);
      const size_t heads = std::ranges::max(blocks, {}, &RowBlock::heads).heads;
      queue.enqueueNDRangeKernel(copy_rows_, cl::NullRange, {heads * copy_group_, blocks.size()}, {copy_group_, 1});
      first += blocks.size();
    }
  }

  /// A CPU runs a group's items one after another, so a few are as fast as many.
  size_t group_size(const cl::Kernel& kernel, size_t wanted) const {
    if (context_.info().kind == DeviceInfo::Kind::Cpu) wanted = 8;
    return std::bit_floor(std::min(wanted, kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context_.device())));
  }

  Device device_;
  Context& context_;
  cl::Kernel copy_rows_;
  cl::Kernel choose_tokens_;
  size_t copy_group_;
  size_t choice_group_;
  Mirrored blocks_;
  Mirrored chosen_;
};

TokenKernels::TokenKernels(const Device& device)
    : implementation_(translating_errors([&] { return std::make_unique<Implementation>(device); })) {}

TokenKernels::~TokenKernels() = default;

void TokenKernels::copy(std::span<const RowCopy> copies) {
  translating_errors([&] { implementation_->copy(copies); });
}

std::vector<int64_t> TokenKernels::choose(const DeviceTensor& logits, const Sampling& sampling, int64_t step,
                                          int64_t first_item, std::span<const RowCopy> copies) {
  return translating_errors([&] { return implementation_->choose(logits, sampling, step, first_item, copies); });
}

}  // namespace infer
