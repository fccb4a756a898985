#pragma once

#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>
#include <utility>

#include "ptx.hpp"

// What instructions act on.

namespace simulator {

/// A bit for each lane.
using Mask = uint32_t;

inline void each_lane(Mask lanes, const auto& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

template <class Number>
using BitsOf =
    std::conditional_t<sizeof(Number) == 2, uint16_t, std::conditional_t<sizeof(Number) == 4, uint32_t, uint64_t>>;

/// The low bits of a register as a number, and back.
template <class Number>
Number from_bits(uint64_t bits) {
  return std::bit_cast<Number>(static_cast<BitsOf<Number>>(bits));
}

template <class Number>
uint64_t to_bits(Number number) {
  return std::bit_cast<BitsOf<Number>>(number);
}

/// A float with ten bits of fraction. Ties go away from zero.
inline uint32_t nearest_tf32(uint32_t bits) {
  return std::isnan(from_bits<float>(bits)) ? bits : (bits + 0x1000) & ~0x1FFF;
}

/// Work that a lane has asked for, and that need not be done before the lane waits for it.
class Postponed {
 public:
  void add(int lane, std::function<void()> work) { lanes_[lane].open.push_back(std::move(work)); }
  void end_batch(Mask lanes);
  void finish_all_but(Mask lanes, size_t batches);

 private:
  using Batch = std::vector<std::function<void()>>;
  struct OfLane {
    std::vector<Batch> ended;
    Batch open;
  };
  std::array<OfLane, kWarpSize> lanes_;
};

struct Barrier {
  int arrived = 0;  ///< Lanes.
  int rounds = 0;
  bool has_vote = false;
  bool had_vote = false;  ///< In the last round.
};

/// What a work-group's warps share.
struct Group {
  std::mt19937& random;
  std::vector<std::byte> shared;
  int living_warps;
  std::array<Barrier, 16> barriers;
  std::vector<std::function<void()>> arriving;  ///< The copy engine's loads, which end at any time and in any order.
  std::span<std::byte> last_buffer;

  bool flips_heads() { return random() % 2 == 0; }
  /// These throw a Fault unless the bytes exist and their address is a multiple of `alignment`.
  std::byte* in_shared(uint32_t address, size_t bytes, size_t alignment);
  std::byte* in_global(uint64_t address, size_t bytes, size_t alignment);
};

/// Lanes that are at the same instruction.
struct Strand {
  size_t place;
  Mask lanes;
  bool is_resting = false;
};

struct Warp {
  Group* group;
  int number;
  const Lanes* constants;
  Lanes* registers;
  std::vector<std::byte> local;  ///< An equal part for each lane.
  Mask living;
  std::vector<Strand> strands;
  int awaited_round = 0;
  Postponed copies;
  Postponed store_reads;
  Postponed store_writes;

  const Lanes& operator[](Slot slot) const { return slot < 0 ? constants[~slot] : registers[slot]; }
  uint64_t& at(Slot slot, int lane) const { return registers[slot][lane]; }
  uint64_t address(const Operand& operand, int lane) const { return (*this)[operand.slots[0]][lane] + operand.offset; }
  std::byte* in_local(int lane, uint32_t address, size_t bytes);

  void write(Slot slot, const Lanes& values, Mask lanes) const {
    if (lanes == ~Mask{}) {
      registers[slot] = values;
    } else {
      each_lane(lanes, [&](int lane) { registers[slot][lane] = values[lane]; });
    }
  }
};

/// How the lanes go on after an instruction.
enum class Flow : uint8_t {
  Next,
  Rest,   ///< The same, after others have had a turn: they may be polling.
  Retry,  ///< With the same instruction, after others have had a turn.
  Jump,   ///< At the target.
  Return,
  Exit,
};

using Action = std::function<Flow(Warp&, Mask)>;
/// Each gives nothing for a statement of another kind.
Action arithmetic(const Statement& statement);
Action conversion(const Statement& statement);
Action memory_access(const Statement& statement);
Action synchronization(const Statement& statement);
Action background_copy(const Statement& statement);
Action matrix_operation(const Statement& statement);

/// Writes a function of the other operands' bits to the first.
template <size_t... sources>
Action lanewise(const Statement& statement, auto function, std::index_sequence<sources...> /*unused*/) {
  const std::array slots{statement.slot(0), statement.slot(1 + sources)...};
  return [=](Warp& warp, Mask lanes) {
    const std::array operands{warp[slots[1 + sources]].data()...};
    Lanes results;
    for (int lane = 0; lane < kWarpSize; ++lane) results[lane] = function(operands[sources][lane]...);
    warp.write(slots[0], results, lanes);
    return Flow::Next;
  };
}

template <size_t count>
Action lanewise(const Statement& statement, auto function) {
  return lanewise(statement, function, std::make_index_sequence<count>());
}

/// Runs a function of the warp and a lane for each of the lanes.
Action by_lane(auto function, Flow flow = Flow::Next) {
  return [=](Warp& warp, Mask lanes) {
    each_lane(lanes, [&](int lane) { function(warp, lane); });
    return flow;
  };
}

/// Tells a barrier in shared memory of arrivals, and of more or fewer bytes to wait for.
void update_barrier(Group& group, uint32_t address, int arrivals, int bytes);

}  // namespace simulator
