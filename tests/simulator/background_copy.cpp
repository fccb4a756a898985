// cp.async and Hopper's copy engine. A copy happens at once or as late as it may, by the toss of a coin, so that a
// missing wait on either side gives a wrong result.

#include "machine.hpp"
#include "swizzle.hpp"

namespace simulator {
namespace {

constexpr int kAxes = 5;
constexpr size_t kChunk = 16;
using Place = std::array<int64_t, kAxes>;

/// The real one's format is not published.
struct TensorMap {
  uint64_t address;
  std::array<uint64_t, kAxes - 1> chunk_strides;
  std::array<uint32_t, kAxes> extents;
  std::array<uint32_t, kAxes> box;
  std::array<uint32_t, kAxes> steps;
  uint32_t element_type;
  uint32_t swizzle;

  bool is_tf32() const { return element_type == 11; }
  int64_t element_bytes() const { return element_type == 0 ? 1 : element_type == 6 ? 2 : 4; }
  int64_t row_bytes() const { return box[0] * element_bytes(); }
  uint32_t swizzle_bytes() const { return kChunk << swizzle; }
  int64_t count(int axis) const { return (box[axis] + steps[axis] - 1) / steps[axis]; }
  int64_t rows() const { return count(1) * count(2) * count(3) * count(4); }

  /// The limits are those of cuTensorMapEncodeTiled.
  void check(const Place& start) const {
    for (int axis = 0; axis < kAxes; ++axis) {
      if (extents[axis] == 0 || box[axis] - 1 >= 256 || steps[axis] - 1 >= 8)
        throw Fault("axis {} has {} elements, a box of {} and a step of {}", axis, extents[axis], box[axis],
                    steps[axis]);
    }
    if (row_bytes() % kChunk != 0 || (swizzle != 0 && row_bytes() != swizzle_bytes()))
      throw Fault("a box has rows of {} bytes", row_bytes());
    if ((address + start[0] * element_bytes()) % kChunk != 0) throw Fault("a box starts within a chunk");
  }
};

TensorMap& tensor_map(Warp& warp, const Operand& operand, int lane) {
  return *reinterpret_cast<TensorMap*>(warp.group->in_global(warp.address(operand, lane), 128, 64));
}

Action replace_in_map(const Statement& statement) {
  return by_lane([=](Warp& warp, int lane) {
    TensorMap& map = tensor_map(warp, statement.operands[0], lane);
    const uint64_t value = warp[statement.operands.back().slots[0]][lane];
    const uint64_t axis = warp[statement.slot(1)][lane];
    if (statement.has("global_stride") && (value % kChunk != 0 || value >> 40 != 0))
      throw Fault("a stride is {}", value);
    if (statement.has("rank") && from_bits<int>(value) != kAxes - 1) throw Fault("a map needs five axes");
    if (statement.has("global_address")) map.address = value;
    if (statement.has("global_stride")) map.chunk_strides.at(axis) = value / kChunk;
    if (statement.has("global_dim")) map.extents.at(axis) = value;
    if (statement.has("box_dim")) map.box.at(axis) = value;
    if (statement.has("element_stride")) map.steps.at(axis) = value;
    if (statement.has("elemtype")) map.element_type = value;
    if (statement.has("swizzle_mode")) map.swizzle = value;
  });
}

/// A box of a tensor. Its contents are its rows, one after another.
class Box {
 public:
  Box(Warp& warp, int lane, const Operand& tensor, const Operand& shared)
      : group_(warp.group), map_(tensor_map(warp, tensor, lane)), shared_(warp.address(shared, lane)) {
    for (int axis = 0; axis < kAxes; ++axis) start_[axis] = from_bits<int32_t>(warp[tensor.slots.at(1 + axis)][lane]);
    map_.check(start_);
    group_->in_shared(shared_, bytes(), 128);
  }

  size_t bytes() const { return map_.rows() * map_.row_bytes(); }

  void load() const {
    std::vector<std::byte> contents(bytes());
    each_run(
        [&](const std::byte* global, size_t offset, size_t size) { std::memcpy(&contents[offset], global, size); });
    for (size_t offset = 0; map_.is_tf32() && offset < bytes(); offset += sizeof(float)) {
      auto& bits = *reinterpret_cast<uint32_t*>(&contents[offset]);
      bits = nearest_tf32(bits);
    }
    for (size_t offset = 0; offset < bytes(); offset += kChunk) std::memcpy(chunk(offset), &contents[offset], kChunk);
  }

  std::vector<std::byte> read_shared() const {
    std::vector<std::byte> contents(bytes());
    for (size_t offset = 0; offset < bytes(); offset += kChunk) std::memcpy(&contents[offset], chunk(offset), kChunk);
    return contents;
  }

  void store(const std::vector<std::byte>& contents) const {
    if (std::ranges::min(start_) < 0) throw Fault("a stored box starts before its tensor");
    each_run([&](std::byte* global, size_t offset, size_t size) { std::memcpy(global, &contents[offset], size); });
  }

 private:
  std::byte* chunk(size_t offset) const {
    return group_->in_shared(swizzled(shared_ + offset, map_.swizzle_bytes()), kChunk, kChunk);
  }

  /// The part of each row that lies inside the tensor.
  void each_run(const auto& visit) const {
    const int64_t first = std::max<int64_t>(start_[0], 0);
    const int64_t bytes = (std::min<int64_t>(start_[0] + map_.box[0], map_.extents[0]) - first) * map_.element_bytes();
    for (int64_t row = 0; bytes > 0 && row < map_.rows(); ++row) {
      uint64_t address = map_.address + first * map_.element_bytes();
      bool is_inside = true;
      for (int64_t axis = 1, rest = row; axis < kAxes; rest /= map_.count(axis++)) {
        const int64_t place = start_[axis] + rest % map_.count(axis) * map_.steps[axis];
        is_inside = is_inside && place >= 0 && place < map_.extents[axis];
        address += place * map_.chunk_strides[axis - 1] * kChunk;
      }
      const int64_t offset = row * map_.row_bytes() + (first - start_[0]) * map_.element_bytes();
      if (is_inside) visit(group_->in_global(address, bytes, 1), offset, bytes);
    }
  }

  Group* group_;
  TensorMap map_;
  uint32_t shared_;
  Place start_;
};

void now_or_later(Group& group, Postponed& postponed, int lane, std::function<void()> work) {
  group.flips_heads() ? work() : postponed.add(lane, std::move(work));
}

/// The load then tells a barrier.
void start_load(Group& group, uint32_t barrier, size_t bytes, const std::function<void()>& load) {
  const bool is_early = group.flips_heads();
  if (is_early) load();
  group.arriving.emplace_back([=, &group] {
    if (!is_early) load();
    update_barrier(group, barrier, 0, -static_cast<int>(bytes));
  });
}

Action load_box(const Statement& statement) {
  return by_lane([operands = statement.operands](Warp& warp, int lane) {
    const Box box(warp, lane, operands[1], operands[0]);
    start_load(*warp.group, warp.address(operands[2], lane), box.bytes(), [=] { box.load(); });
  });
}

Action store_box(const Statement& statement) {
  return by_lane([operands = statement.operands](Warp& warp, int lane) {
    const Box box(warp, lane, operands[0], operands[1]);
    if (warp.group->flips_heads()) return box.store(box.read_shared());
    const auto contents = std::make_shared<std::vector<std::byte>>();
    warp.store_reads.add(lane, [=] { *contents = box.read_shared(); });
    warp.store_writes.add(lane, [=] { box.store(*contents); });
  });
}

Action load_bytes(const Statement& statement) {
  return by_lane([=](Warp& warp, int lane) {
    const auto bytes = from_bits<uint32_t>(warp[statement.slot(2)][lane]);
    if (bytes % kChunk != 0) throw Fault("{} bytes are not whole chunks", bytes);
    std::byte* to = warp.group->in_shared(warp.address(statement.operands[0], lane), bytes, kChunk);
    const std::byte* from = warp.group->in_global(warp.address(statement.operands[1], lane), bytes, kChunk);
    start_load(*warp.group, warp.address(statement.operands[3], lane), bytes, [=] { std::memcpy(to, from, bytes); });
  });
}

/// Its last operand is the number of bytes that exist, or else a predicate that none does. The rest become zeros.
Action load_chunk(const Statement& statement) {
  return by_lane([=](Warp& warp, int lane) {
    const auto last = from_bits<uint32_t>(warp[statement.slot(3)][lane]);
    const size_t bytes = !statement.operands[3].is_predicate ? last : (last & 1) != 0 ? 0 : kChunk;
    if (bytes > kChunk) throw Fault("a chunk cannot have {} bytes", bytes);
    std::byte* to = warp.group->in_shared(warp.address(statement.operands[0], lane), kChunk, kChunk);
    const std::byte* from =
        bytes == 0 ? to : warp.group->in_global(warp.address(statement.operands[1], lane), bytes, kChunk);
    now_or_later(*warp.group, warp.copies, lane,
                 [=] { std::fill(std::copy_n(from, bytes, to), to + kChunk, std::byte{}); });
  });
}

/// commit_group and wait_group.
Action batch_operation(const Statement& statement) {
  std::vector<Postponed Warp::*> queues{statement.has("bulk") ? &Warp::store_reads : &Warp::copies};
  if (statement.has("bulk") && !statement.has("read")) queues.push_back(&Warp::store_writes);
  return [=](Warp& warp, Mask lanes) {
    for (const auto queue : queues) {
      if (statement.operands.empty()) {
        (warp.*queue).end_batch(lanes);
      } else {
        (warp.*queue).finish_all_but(lanes, warp[statement.slot(0)][0]);
      }
    }
    return Flow::Next;
  };
}

}  // namespace

Action background_copy(const Statement& statement) {
  if (statement.name[0] == "tensormap") return replace_in_map(statement);
  if (statement.name[0] != "cp") return nullptr;
  if (statement.has("commit_group") || statement.has("wait_group")) return batch_operation(statement);
  if (statement.has("5d")) return statement.has("bulk_group") ? store_box(statement) : load_box(statement);
  if (statement.has("cg")) return load_chunk(statement);
  return statement.name[3] == "shared::cluster" ? load_bytes(statement) : nullptr;
}

}  // namespace simulator
