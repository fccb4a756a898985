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
    std::map<std::pair<cl_mem, cl_mem>, std::vector<RowBlock>> by_buffers;
    for (const RowCopy& copy : copies) {
      by_buffers[{copy.from->placement->location.buffer(), copy.to->placement->location.buffer()}].push_back(
          block_of(copy));
    }
    if (copies.empty()) return;
    blocks_.clear();
    for (const auto& [buffers, blocks] : by_buffers) blocks_.insert(blocks_.end(), blocks.begin(), blocks.end());
    const size_t bytes = blocks_.size() * sizeof(RowBlock);
    const QueuePool::Turn turn(context_.queues());
    turn.queue().enqueueWriteBuffer(scratch(bytes), CL_FALSE, 0, bytes, blocks_.data());
    for (cl_uint first = 0; const auto& [buffers, blocks] : by_buffers) {
      set_arguments(copy_rows_, cl::Buffer(buffers.first, /*retainObject=*/true), cl::Buffer(buffers.second, true),
                    scratch_, first);
      const size_t heads = std::ranges::max(blocks, {}, &RowBlock::heads).heads;
      turn.queue().enqueueNDRangeKernel(copy_rows_, cl::NullRange, {heads * copy_group_, blocks.size()},
                                        {copy_group_, 1});
      first += blocks.size();
    }
    turn.queue().finish();
  }

  std::vector<int64_t> choose(const DeviceTensor& logits, const Sampling& sampling, int64_t step, int64_t first_item) {
    const int64_t count = logits.shape.back();
    if (count > int64_t{1} << std::numeric_limits<float>::digits) throw ModelError("{} tokens are too many", count);
    std::vector<cl_int> chosen(element_count(logits.shape) / count);
    const size_t bytes = chosen.size() * sizeof(cl_int);
    const auto& [buffer, offset] = logits.placement->location;
    const double sharpness = sampling.temperature == 0 ? 0 : std::clamp(1 / sampling.temperature, 1e-30, 1e30);
    set_arguments(choose_tokens_, buffer, cl_ulong{offset / sizeof(float)}, static_cast<cl_uint>(count),
                  static_cast<float>(sharpness), static_cast<float>(sampling.top_k < count ? sampling.top_k : 0),
                  static_cast<float>(sampling.top_p), sampling.seed, step, first_item, scratch(bytes),
                  cl::Local(choice_group_ * 2 * sizeof(float)));
    const QueuePool::Turn turn(context_.queues());
    turn.queue().enqueueNDRangeKernel(choose_tokens_, cl::NullRange, chosen.size() * choice_group_, choice_group_);
    turn.queue().enqueueReadBuffer(scratch_, CL_TRUE, 0, bytes, chosen.data());
    return {chosen.begin(), chosen.end()};
  }

 private:
  /// A CPU runs a group's items one after another, so a few are as fast as many.
  size_t group_size(const cl::Kernel& kernel, size_t wanted) const {
    if (context_.info().kind == DeviceInfo::Kind::Cpu) wanted = 8;
    return std::bit_floor(std::min(wanted, kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context_.device())));
  }

  const cl::Buffer& scratch(size_t bytes) {
    if (bytes > scratch_bytes_) {
      scratch_ = context_.allocate(static_cast<int64_t>(bytes));
      scratch_bytes_ = bytes;
    }
    return scratch_;
  }

  Device device_;
  Context& context_;
  cl::Kernel copy_rows_;
  cl::Kernel choose_tokens_;
  size_t copy_group_;
  size_t choice_group_;
  std::vector<RowBlock> blocks_;
  cl::Buffer scratch_;
  size_t scratch_bytes_ = 0;
};

TokenKernels::TokenKernels(const Device& device)
    : implementation_(translating_errors([&] { return std::make_unique<Implementation>(device); })) {}

TokenKernels::~TokenKernels() = default;

void TokenKernels::copy(std::span<const RowCopy> copies) {
  translating_errors([&] { implementation_->copy(copies); });
}

std::vector<int64_t> TokenKernels::choose(const DeviceTensor& logits, const Sampling& sampling, int64_t step,
                                          int64_t first_item) {
  return translating_errors([&] { return implementation_->choose(logits, sampling, step, first_item); });
}

}  // namespace infer
