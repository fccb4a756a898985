// Barriers, and exchanges within a warp.

#include "machine.hpp"

namespace simulator {
namespace {

/// An mbarrier, as it lies in shared memory.
struct CountingBarrier {
  int32_t missing_bytes;
  int16_t missing_arrivals;
  uint16_t arrivals : 15;
  uint16_t parity : 1;
};

CountingBarrier& counting_barrier(Group& group, uint32_t address) {
  constexpr size_t kBytes = sizeof(CountingBarrier);
  return *reinterpret_cast<CountingBarrier*>(group.in_shared(address, kBytes, kBytes));
}

Action counting_barrier_operation(const Statement& statement) {
  const std::vector<Operand>& operands = statement.operands;
  if (statement.has("init")) {
    return by_lane([=](Warp& warp, int lane) {
      const auto count = static_cast<int16_t>(warp[statement.slot(1)][lane]);
      counting_barrier(*warp.group, warp.address(operands[0], lane)) = {0, count, static_cast<uint16_t>(count), 0};
    });
  }
  if (statement.has("arrive")) {
    return by_lane([=, expects = statement.has("expect_tx")](Warp& warp, int lane) {
      const int bytes = expects ? from_bits<int>(warp[statement.slot(2)][lane]) : 0;
      update_barrier(*warp.group, warp.address(operands[1], lane), 1, bytes);
    });
  }
  if (!statement.has("parity")) return nullptr;
  return [=](Warp& warp, Mask lanes) {
    Flow flow = Flow::Next;
    each_lane(lanes, [&](int lane) {
      const CountingBarrier& barrier = counting_barrier(*warp.group, warp.address(operands[1], lane));
      const bool is_complete = barrier.parity != (warp[statement.slot(2)][lane] & 1);
      warp.at(statement.slot(0), lane) = is_complete ? 1 : 0;
      if (!is_complete) flow = Flow::Rest;
    });
    return flow;
  };
}

/// bar.sync, bar.arrive and bar.red.or. A whole warp arrives at once.
Action numbered_barrier_operation(const Statement& statement) {
  const bool votes = statement.has("red");
  const bool waits = !statement.has("arrive");
  const size_t first = votes ? 1 : 0;
  const bool has_count = statement.operands.size() == (votes ? 4 : 2);
  if (votes && !statement.has("or")) return nullptr;
  return [=](Warp& warp, Mask lanes) {
    const auto number = [&](size_t operand) {
      return from_bits<int>(warp[statement.slot(operand)][std::countr_zero(lanes)]);
    };
    Barrier& barrier = warp.group->barriers.at(number(first));
    if (warp.awaited_round == 0) {
      warp.awaited_round = barrier.rounds + 1;
      barrier.arrived += kWarpSize;
      const Lanes& flags = warp[statement.operands.back().slots[0]];
      each_lane(votes ? lanes : 0, [&](int lane) { barrier.has_vote |= (flags[lane] & 1) != 0; });
    }
    if (barrier.arrived == (has_count ? number(first + 1) : warp.group->living_warps * kWarpSize))
      barrier = {.rounds = barrier.rounds + 1, .had_vote = barrier.has_vote};
    if (waits && barrier.rounds < warp.awaited_round) return Flow::Retry;
    warp.awaited_round = 0;
    each_lane(votes ? lanes : 0, [&](int lane) { warp.at(statement.slot(0), lane) = barrier.had_vote ? 1 : 0; });
    return Flow::Next;
  };
}

/// Over a whole warp.
Action shuffle(const Statement& statement) {
  const bool is_butterfly = statement.has("bfly");
  if (!is_butterfly && !statement.has("idx")) return nullptr;
  return [=](Warp& warp, Mask lanes) {
    const Lanes values = warp[statement.slot(1)];
    const Lanes& choices = warp[statement.slot(2)];
    each_lane(lanes, [&](int lane) {
      warp.at(statement.slot(0), lane) = values[(choices[lane] ^ (is_butterfly ? lane : 0)) % kWarpSize];
    });
    return Flow::Next;
  };
}

/// vote.any, over a whole warp.
Action vote(const Statement& statement) {
  if (!statement.has("any")) return nullptr;
  return [=](Warp& warp, Mask lanes) {
    uint64_t answer = 0;
    each_lane(lanes, [&](int lane) { answer |= warp[statement.slot(1)][lane] & 1; });
    each_lane(lanes, [&](int lane) { warp.at(statement.slot(0), lane) = answer; });
    return Flow::Next;
  };
}

/// redux.or, over a whole warp. Our kernels use it only for a value that all lanes have.
Action agreement(const Statement& statement) {
  if (!statement.has("or")) return nullptr;
  return [=](Warp& warp, Mask lanes) {
    const Lanes values = warp[statement.slot(1)];
    each_lane(lanes, [&](int lane) {
      if (from_bits<uint32_t>(values[lane]) != from_bits<uint32_t>(values[0])) throw Fault("its lanes disagree");
      warp.at(statement.slot(0), lane) = values[0];
    });
    return Flow::Next;
  };
}

}  // namespace

void update_barrier(Group& group, uint32_t address, int arrivals, int bytes) {
  CountingBarrier& barrier = counting_barrier(group, address);
  barrier.missing_bytes += bytes;
  barrier.missing_arrivals -= arrivals;
  if (barrier.missing_arrivals < 0) throw Fault("the barrier at {} has an arrival too many", address);
  if (barrier.missing_arrivals != 0 || barrier.missing_bytes != 0) return;
  barrier.missing_arrivals = barrier.arrivals;
  barrier.parity ^= 1;
}

Action synchronization(const Statement& statement) {
  const std::string& name = statement.name[0];
  if (name == "mbarrier") return counting_barrier_operation(statement);
  if (name == "bar" && !statement.has("warp")) return numbered_barrier_operation(statement);
  if (name == "shfl") return shuffle(statement);
  if (name == "redux") return agreement(statement);
  if (name == "vote") return vote(statement);
  if (name != "elect") return nullptr;
  return by_lane([flag = statement.operands[0].slots.at(1)](Warp& warp, int lane) {
    warp.at(flag, lane) = lane == std::countr_zero(warp.living) ? 1 : 0;
  });
}

}  // namespace simulator
