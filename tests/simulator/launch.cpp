// A few work-groups take turns of very different lengths, and so do their warps. One may therefore stand still in the
// middle of its work while the others get as far as their waits allow.

#include "launch.hpp"

#include <deque>

namespace simulator {
namespace {

size_t volume(const std::array<size_t, 3>& extents) { return extents[0] * extents[1] * extents[2]; }

/// From 1 to 2^bits, and as often below 10 as from 10 to 100.
int of_any_size(std::mt19937& random, int bits) {
  return 1 + static_cast<int>(random() % (1U << random() % (bits + 1)));
}

/// The room for one work-group after another.
class Multiprocessor {
 public:
  Multiprocessor(const Launch& launch, std::mt19937& random)
      : launch_(launch),
        group_{random},
        warps_((volume(launch.group_size) + kWarpSize - 1) / kWarpSize),
        // Of the many registers that PTX names, only the pages in use ever take memory.
        registers_(std::make_unique_for_overwrite<Lanes[]>(warps_.size() * launch.program.module().registers)) {}

  void start(size_t number) {
    group_.shared.assign(launch_.shared_bytes, kPoison);
    group_.living_warps = static_cast<int>(warps_.size());
    group_.barriers = {};
    for (int which = 0; Warp & warp : warps_) start(warp, which++, number);
  }

  bool has_ended() const { return group_.living_warps == 0; }

  /// False if it ends up waiting for another group.
  bool take_turn() {
    constexpr int kPatience = 8;
    int idle_rounds = 0;
    for (int rounds = of_any_size(group_.random, 14); rounds > 0 && !has_ended(); --rounds) {
      idle_rounds = run_round() ? 0 : idle_rounds + 1;
      if (idle_rounds == kPatience) return false;
    }
    return idle_rounds == 0;
  }

 private:
  void start(Warp& warp, int which, size_t group_number) {
    const Module& module = launch_.program.module();
    warp.group = &group_;
    warp.number = which;
    warp.constants = module.constants.data();
    warp.registers = &registers_[static_cast<size_t>(which) * module.registers];
    warp.local.clear();
    warp.living = 0;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      warp.local.insert(warp.local.end(), launch_.local_memory.begin(), launch_.local_memory.end());
      const size_t item = which * kWarpSize + lane;
      if (item < volume(launch_.group_size)) warp.living |= Mask{1} << lane;
      Slot slot = 0;
      for (auto [number, extents] : {std::pair(item, launch_.group_size), {group_number, launch_.groups}}) {
        for (const size_t extent : extents) warp.at(slot++, lane) = std::exchange(number, number / extent) % extent;
        for (const size_t extent : extents) warp.at(slot++, lane) = extent;
      }
      for (const size_t offset : launch_.offset) warp.at(slot++, lane) = offset;
      // Some groups have a neighbour, and some have none.
      warp.at(kMultiprocessor, lane) = group_number * 2 / 3;
    }
    warp.strands = {{launch_.kernel.start, warp.living}};
  }

  /// Whether more happened than polls.
  bool run_round() {
    constexpr int kLongestPoll = 40;
    bool has_worked = !group_.arriving.empty();
    std::erase_if(group_.arriving, [&](const std::function<void()>& end_load) {
      const bool ends = group_.random() % 4 == 0;
      if (ends) end_load();
      return ends;
    });
    for (Warp& warp : warps_) {
      if (warp.living == 0) continue;
      const int most = kLongestPoll + of_any_size(group_.random, 12);
      has_worked |= launch_.program.run(warp, most) > kLongestPoll;
      if (warp.living == 0) end(warp);
    }
    return has_worked;
  }

  void end(Warp& warp) {
    for (Postponed* postponed : {&warp.copies, &warp.store_reads, &warp.store_writes}) {
      postponed->end_batch(~Mask{});
      postponed->finish_all_but(~Mask{}, 0);
    }
    if (--group_.living_warps == 0 && !group_.arriving.empty()) throw Fault("a work-group has ended before its loads");
  }

  const Launch& launch_;
  Group group_;
  std::vector<Warp> warps_;
  std::unique_ptr<Lanes[]> registers_;
};

}  // namespace

void run(const Launch& launch, std::mt19937& random) {
  constexpr size_t kUsuallyRunning = 4;
  constexpr size_t kMostIdleTurns = 200;
  std::deque<std::unique_ptr<Multiprocessor>> running;
  size_t started = 0;
  size_t idle_turns = 0;
  while (started < volume(launch.groups) || !running.empty()) {
    // More run together only if they wait for each other.
    if (started < volume(launch.groups) && (running.size() < kUsuallyRunning || idle_turns > 4 * running.size())) {
      running.emplace_back(std::make_unique<Multiprocessor>(launch, random))->start(started++);
      idle_turns = 0;
    }
    std::unique_ptr<Multiprocessor> next = std::move(running.front());
    running.pop_front();
    idle_turns = next->take_turn() || next->has_ended() ? 0 : idle_turns + 1;
    if (idle_turns > kMostIdleTurns * (running.size() + 1)) throw Fault("all work-groups wait for ever");
    if (next->has_ended() && started < volume(launch.groups)) next->start(started++);
    if (!next->has_ended()) running.push_back(std::move(next));
  }
}

}  // namespace simulator
