#include "gpu_backend/tokens/token_kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <map>
#include <utility>

#include "embedded/token_kernels.hpp"
#include "gpu_backend/codegen/snippet.hpp"
#include "gpu_backend/runtime/placement.hpp"
#include "gpu_backend/runtime/sequel.hpp"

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
  int64_t row;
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
          .heads = heads,
          .row = row};
}

/// Where `choose_tokens` leaves its tokens, for the host and for a step that follows.
struct Feeding {
  cl_uint first_chosen = 0;
  cl::Buffer status;
  std::array<DevicePort, 3> columns{};
};

constexpr cl_uint kFirstColumnArgument = 13;
constexpr int64_t kTokenBytes = sizeof(cl_int);

int64_t rows_of(const DeviceTensor& logits) { return element_count(logits.shape) / logits.shape.back(); }

}  // namespace

class TokenKernels::Implementation {
 public:
  explicit Implementation(Device device) : device_(std::move(device)), context_(device_.context()) {
    // NVIDIA's drivers admit to a quarter of the work-items that they launch.
    constexpr size_t kLargestGroup = 1024;
    const bool is_nvidia = context_.info().cuda_capability != 0;
    const std::string attributes =
        is_nvidia ? fmt::format("__attribute__((reqd_work_group_size({}, 1, 1)))", kLargestGroup) : "";
    const cl::Program program =
        context_.build(fmt::format("{}#define CHOICE_ATTRIBUTES {}\n{}", prelude(0), attributes, kTokenKernelsSource));
    copy_rows_ = cl::Kernel(program, "copy_rows");
    choose_tokens_ = cl::Kernel(program, "choose_tokens");
    copy_group_ = group_size(copy_rows_, 128);
    choice_group_ = is_nvidia ? kLargestGroup : group_size(choose_tokens_, kLargestGroup);
  }

  void copy(std::span<const RowCopy> copies) {
    const QueuePool::Turn turn(context_.queues());
    enqueue_copies(turn.queue(), send_blocks(turn.queue(), copies));
    turn.queue().finish();
  }

  std::vector<int64_t> choose(const DeviceTensor& logits, const Sampling& sampling, int64_t step, int64_t first_item,
                              std::span<const RowCopy> copies) {
    const int64_t rows = rows_of(logits);
    chosen_.reserve(context_, rows * kTokenBytes);
    const QueuePool::Turn turn(context_.queues());
    enqueue_choice(turn.queue(), logits, sampling, step, first_item, {});
    enqueue_copies(turn.queue(), send_blocks(turn.queue(), copies));
    turn.queue().enqueueReadBuffer(chosen_.on_device, CL_FALSE, 0, rows * kTokenBytes, chosen_.on_host.get());
    turn.queue().finish();
    return chosen_tokens(0, rows);
  }

  std::vector<std::vector<int64_t>> run_ahead(const DecoderStep& decoder, const Sampling& sampling, int64_t step,
                                              int64_t count) {
    std::vector<DeviceTensor> outputs;
    std::vector<CopyLaunch> copies;
    int64_t rows = 0;
    const bool is_sound = decoder.executable.repeat(decoder.inputs, count, [&](const Sequel& sequel) {
      const auto& [queue, status, inputs, ports, round] = sequel;
      if (round == 0) {
        for (const DevicePort& port : ports)
          outputs.push_back(
              {port.type, port.shape, std::make_shared<const Placement>(Placement{device_, port.location})});
        copies = send_blocks(queue, decoder.copies_of(outputs));
        rows = rows_of(outputs.back());
        chosen_.reserve(context_, count * rows * kTokenBytes);
      }
      const auto column = [&](std::optional<size_t> which) { return which ? sequel.inputs[*which] : DevicePort{}; };
      const Feeding feeding{static_cast<cl_uint>(round * rows),
                            status,
                            {column(decoder.tokens), column(decoder.lengths), column(decoder.positions)}};
      enqueue_choice(queue, outputs.back(), sampling, step + round, 0, feeding);
      enqueue_copies(queue, copies, round, status);
      if (round + 1 == count)
        queue.enqueueReadBuffer(chosen_.on_device, CL_FALSE, 0, count * rows * kTokenBytes, chosen_.on_host.get());
    });
    std::vector<std::vector<int64_t>> steps;
    for (int64_t round = 0; is_sound && round < count; ++round) steps.push_back(chosen_tokens(round * rows, rows));
    return steps;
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

  /// The blocks that go from one buffer to another.
  struct CopyLaunch {
    cl::Buffer from;
    cl::Buffer to;
    cl_uint first;
    size_t count;
    size_t heads;
  };

  std::vector<CopyLaunch> send_blocks(const cl::CommandQueue& queue, std::span<const RowCopy> copies) {
    if (copies.empty()) return {};
    std::map<std::pair<cl_mem, cl_mem>, std::vector<RowBlock>> by_buffers;
    for (const RowCopy& copy : copies) {
      by_buffers[{copy.from->placement->location.buffer(), copy.to->placement->location.buffer()}].push_back(
          block_of(copy));
    }
    const int64_t bytes = std::ssize(copies) * int64_t{sizeof(RowBlock)};
    blocks_.reserve(context_, bytes);
    std::vector<CopyLaunch> launches;
    for (cl_uint first = 0; const auto& [buffers, blocks] : by_buffers) {
      std::ranges::copy(blocks, reinterpret_cast<RowBlock*>(blocks_.on_host.get()) + first);
      launches.push_back({cl::Buffer(buffers.first, /*retainObject=*/true), cl::Buffer(buffers.second, true), first,
                          blocks.size(), static_cast<size_t>(std::ranges::max(blocks, {}, &RowBlock::heads).heads)});
      first += blocks.size();
    }
    queue.enqueueWriteBuffer(blocks_.on_device, CL_FALSE, 0, bytes, blocks_.on_host.get());
    return launches;
  }

  void enqueue_copies(const cl::CommandQueue& queue, std::span<const CopyLaunch> launches, cl_uint rows_on = 0,
                      const cl::Buffer& status = {}) {
    for (const auto& [from, to, first, count, heads] : launches) {
      set_arguments(copy_rows_, from, to, blocks_.on_device, first, rows_on, status);
      queue.enqueueNDRangeKernel(copy_rows_, cl::NullRange, {heads * copy_group_, count}, {copy_group_, 1});
    }
  }

  void enqueue_choice(const cl::CommandQueue& queue, const DeviceTensor& logits, const Sampling& sampling, int64_t step,
                      int64_t first_item, const Feeding& feeding) {
    const int64_t count = logits.shape.back();
    if (count > int64_t{1} << std::numeric_limits<float>::digits) throw ModelError("{} tokens are too many", count);
    const auto& [buffer, offset] = logits.placement->location;
    const double sharpness = sampling.temperature == 0 ? 0 : std::clamp(1 / sampling.temperature, 1e-30, 1e30);
    set_arguments(choose_tokens_, buffer, cl_ulong{offset / sizeof(float)}, static_cast<cl_uint>(count),
                  static_cast<float>(sharpness), static_cast<float>(sampling.top_k < count ? sampling.top_k : 0),
                  static_cast<float>(sampling.top_p), sampling.seed, step, first_item, chosen_.on_device,
                  feeding.first_chosen, cl::Local(choice_group_ * 2 * sizeof(float)), feeding.status);
    for (cl_uint argument = kFirstColumnArgument; const DevicePort& column : feeding.columns) {
      choose_tokens_.setArg(argument++, column.location.buffer);
      choose_tokens_.setArg(argument++, cl_ulong{column.location.offset / sizeof(cl_uint)});
      choose_tokens_.setArg(argument++, static_cast<cl_uint>(size_of(column.type) / sizeof(cl_uint)));
    }
    queue.enqueueNDRangeKernel(choose_tokens_, cl::NullRange, rows_of(logits) * choice_group_, choice_group_);
  }

  std::vector<int64_t> chosen_tokens(int64_t first, int64_t count) const {
    const auto* start = reinterpret_cast<const cl_int*>(chosen_.on_host.get()) + first;
    return {start, start + count};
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

std::vector<std::vector<int64_t>> TokenKernels::run_ahead(const DecoderStep& decoder, const Sampling& sampling,
                                                          int64_t step, int64_t count) {
  return translating_errors([&] { return implementation_->run_ahead(decoder, sampling, step, count); });
}

}  // namespace infer
