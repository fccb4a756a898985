// A warp's lanes split at a branch, and those that are furthest back run first. They join when they come to the same
// instruction. Lanes that poll let the others pass, as on every GPU since Volta.

#include "program.hpp"

#include <set>

namespace simulator {
namespace {

Action only(Flow flow) {
  return [=](Warp& /*warp*/, Mask /*lanes*/) { return flow; };
}

/// Hints, and orders that always hold here.
bool has_no_effect(const Statement& statement) {
  static const std::set<std::string_view> kNames{"createpolicy", "fence", "membar", "setmaxnreg"};
  return kNames.contains(statement.name[0]) || statement.has("prefetch") || statement.has("warp") ||
         (statement.name[0] == "wgmma" && !statement.has("mma_async"));
}

void copy_parameter(Warp& warp, int lane, Parameter from, Parameter to) {
  std::memcpy(warp.in_local(lane, to.start, from.bytes), warp.in_local(lane, from.start, from.bytes), from.bytes);
}

Mask guarded(const Warp& warp, const Statement& statement, Mask lanes) {
  const Lanes& flags = warp[*statement.guard];
  Mask passing = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) passing |= static_cast<Mask>(flags[lane] & 1) << lane;
  return lanes & (statement.is_guard_negated ? ~passing : passing);
}

/// Joins the strands that have met, and puts them in the order in which they run.
void regroup(std::vector<Strand>& strands) {
  for (auto first = strands.begin(); first != strands.end(); ++first) {
    for (Strand& other : std::span(first + 1, strands.end())) {
      if (other.place != first->place || other.lanes == 0 || first->lanes == 0) continue;
      first->lanes |= std::exchange(other.lanes, 0);
      first->is_resting = first->is_resting && other.is_resting;
    }
  }
  std::erase_if(strands, [](const Strand& strand) { return strand.lanes == 0; });
  std::ranges::sort(strands, {}, [](const Strand& strand) { return std::pair(strand.is_resting, strand.place); });
}

}  // namespace

Program::Program(std::string_view ptx) : module_(ptx) {
  for (const Statement& statement : module_.statements) instructions_.push_back(decoded(statement));
}

Program::Instruction Program::decoded(const Statement& statement) const {
  const std::string& name = statement.name[0];
  const bool needs_whole_warp = name == "bar" || statement.has("sync");
  if (has_no_effect(statement)) return {only(Flow::Next), 0, needs_whole_warp};
  if (name == "bra") return {only(Flow::Jump), statement.target};
  if (name == "ret") return {only(Flow::Return)};
  if (name == "exit") return {only(Flow::Exit)};
  if (name == "trap") return {[](Warp& /*warp*/, Mask /*lanes*/) -> Flow { throw Fault("the kernel gave up"); }};
  if (name == "call") {
    const auto found = module_.functions.find(statement.callee);
    if (found == module_.functions.end()) throw Fault("there is no function {}", statement.callee);
    const auto enter = [&statement, &callee = found->second, place = instructions_.size()](Warp& warp, int lane) {
      for (size_t which = callee.has_result ? 1 : 0; which < callee.parameters.size(); ++which)
        copy_parameter(warp, lane, statement.parameters.at(which), callee.parameters[which]);
      warp.at(callee.caller, lane) = place + 1;
    };
    return {by_lane(enter, Flow::Jump), found->second.start};
  }
  for (const auto kind : {conversion, memory_access, synchronization, background_copy, matrix_operation, arithmetic}) {
    if (Action action = kind(statement)) return {std::move(action), 0, needs_whole_warp};
  }
  throw Fault("the simulator lacks {}", fmt::join(statement.name, "."));
}

int Program::run(Warp& warp, int most) const {
  int left = most;
  for (Strand& strand : warp.strands) strand.is_resting = false;
  for (regroup(warp.strands); left > 0 && !warp.strands.empty() && !warp.strands[0].is_resting; regroup(warp.strands)) {
    size_t meeting = SIZE_MAX;
    for (const Strand& other : warp.strands) {
      if (other.place > warp.strands[0].place) meeting = std::min(meeting, other.place);
    }
    try {
      advance(warp, meeting, left);
    } catch (const Fault& fault) {
      const Statement& statement = module_.statements[warp.strands[0].place];
      throw Fault("{} in line {} of {}, warp {}: {}", fmt::join(statement.name, "."), statement.line,
                  statement.function, warp.number, fault.what());
    }
  }
  return most - left;
}

void Program::advance(Warp& warp, size_t meeting, int& left) const {
  for (Strand& strand = warp.strands[0]; strand.place != meeting; ++strand.place) {
    const Instruction& instruction = instructions_[strand.place];
    const Statement& statement = module_.statements[strand.place];
    --left;
    if (instruction.needs_whole_warp && strand.lanes != warp.living) return divert(warp, Flow::Retry, strand.lanes);
    const Mask lanes = statement.guard ? guarded(warp, statement, strand.lanes) : strand.lanes;
    const Flow flow = lanes == 0 ? Flow::Next : instruction.action(warp, lanes);
    if (flow != Flow::Next) return divert(warp, flow, lanes);
    if (left <= 0) meeting = strand.place + 1;
  }
}

void Program::divert(Warp& warp, Flow flow, Mask lanes) const {
  const size_t place = warp.strands[0].place;
  warp.strands[0] = {place + 1, warp.strands[0].lanes & ~lanes};
  if (flow == Flow::Rest || flow == Flow::Retry)
    warp.strands.push_back({flow == Flow::Rest ? place + 1 : place, lanes, true});
  if (flow == Flow::Jump) warp.strands.push_back({instructions_[place].target, lanes});
  if (flow != Flow::Return && flow != Flow::Exit) return;

  const Function& function = module_.functions.at(module_.statements[place].function);
  if (flow == Flow::Exit || function.is_kernel) {
    warp.living &= ~lanes;
    return;
  }
  each_lane(lanes, [&](int lane) {
    const size_t next = warp[function.caller][lane];
    if (function.has_result)
      copy_parameter(warp, lane, function.parameters[0], module_.statements[next - 1].parameters[0]);
    warp.strands.push_back({next, Mask{1} << lane});
  });
}

}  // namespace simulator
