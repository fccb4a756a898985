// Loads, stores and atomic operations. Each takes effect at once, for all lanes of all work-groups.

#include "machine.hpp"

namespace simulator {
namespace {

/// The top byte of a generic address.
enum class Space : uint8_t { Global, Shared, Local, Generic };
constexpr int kSpaceShift = 56;

Space space_of(const Statement& statement) {
  if (statement.has("global") || statement.has("const")) return Space::Global;
  if (statement.has("shared")) return Space::Shared;
  return statement.has("local") || statement.has("param") ? Space::Local : Space::Generic;
}

std::byte* locate(Warp& warp, int lane, Space space, const Operand& operand, size_t bytes) {
  const uint64_t address = warp.address(operand, lane);
  if (space == Space::Generic) space = static_cast<Space>(address >> kSpaceShift);
  if (space == Space::Shared) return warp.group->in_shared(address, bytes, bytes);
  return space == Space::Local ? warp.in_local(lane, address, bytes) : warp.group->in_global(address, bytes, bytes);
}

template <class Word>
Action load(const Statement& statement) {
  const std::vector<Slot> slots = statement.operands.at(0).slots;
  const auto load_lane = [=, address = statement.operands.at(1), space = space_of(statement), type = statement.type()](
                             Warp& warp, int lane) {
    const auto* word = reinterpret_cast<Word*>(locate(warp, lane, space, address, slots.size() * sizeof(Word)));
    for (const Slot slot : slots) warp.at(slot, lane) = type.extended(*word++);
  };
  const bool may_poll = statement.has("acquire") || statement.has("relaxed") || statement.has("volatile");
  return by_lane(load_lane, may_poll ? Flow::Rest : Flow::Next);
}

template <class Word>
Action store(const Statement& statement) {
  const std::vector<Slot> slots = statement.operands.at(1).slots;
  return by_lane([=, address = statement.operands.at(0), space = space_of(statement)](Warp& warp, int lane) {
    auto* word = reinterpret_cast<Word*>(locate(warp, lane, space, address, slots.size() * sizeof(Word)));
    for (const Slot slot : slots) *word++ = warp[slot][lane];
  });
}

template <class Word>
Action transfer(const Statement& statement) {
  return statement.name[0] == "ld" ? load<Word>(statement) : store<Word>(statement);
}

Action atomic(const Statement& statement) {
  using Update = uint64_t (*)(uint64_t old, uint64_t operand);
  static const std::map<std::string_view, Update> kUpdates{
      {"add", [](uint64_t old, uint64_t operand) { return old + operand; }},
      {"or", [](uint64_t old, uint64_t operand) { return old | operand; }},
      {"exch", [](uint64_t /*old*/, uint64_t operand) { return operand; }},
      {"inc", [](uint64_t old, uint64_t limit) { return old >= limit ? 0 : old + 1; }}};
  const auto found = kUpdates.find(statement.name.end()[-2]);
  const Type type = statement.type();
  if (found == kUpdates.end() || type.kind == 'f') return nullptr;
  const bool answers = statement.name[0] == "atom";
  return by_lane([=, update = found->second, space = space_of(statement)](Warp& warp, int lane) {
    std::byte* place = locate(warp, lane, space, statement.operands.end()[-2], type.bits / 8);
    uint64_t old = 0;
    std::memcpy(&old, place, type.bits / 8);
    const uint64_t fresh = update(old, type.extended(warp[statement.operands.back().slots[0]][lane]));
    std::memcpy(place, &fresh, type.bits / 8);
    if (answers) warp.at(statement.slot(0), lane) = old;
  });
}

}  // namespace

Action memory_access(const Statement& statement) {
  const std::string& name = statement.name[0];
  if (name == "cvta") {
    const uint64_t window = static_cast<uint64_t>(space_of(statement)) << kSpaceShift;
    return lanewise<1>(statement,
                       [step = statement.has("to") ? -window : window](uint64_t bits) { return bits + step; });
  }
  if (name == "atom" || name == "red") return atomic(statement);
  if (name != "ld" && name != "st") return nullptr;
  const int bits = statement.type().bits;
  if (bits < 32) return bits == 8 ? transfer<uint8_t>(statement) : transfer<uint16_t>(statement);
  return bits == 32 ? transfer<uint32_t>(statement) : transfer<uint64_t>(statement);
}

}  // namespace simulator
