// mov and cvt.

#include <cmath>

#include "machine.hpp"

namespace simulator {
namespace {

/// One register from a vector of narrower ones, or the reverse.
Action packing_move(const Statement& statement) {
  const bool packs = statement.operands[1].slots.size() > 1;
  const std::vector<Slot> parts = statement.operands[packs ? 1 : 0].slots;
  const Slot whole = statement.slot(packs ? 0 : 1);
  const Type part{'b', statement.type().bits / static_cast<int>(parts.size())};
  return by_lane([=](Warp& warp, int lane) {
    uint64_t bits = packs ? 0 : warp[whole][lane];
    for (int shift = 0; const Slot slot : parts) {
      if (packs) bits |= part.extended(warp[slot][lane]) << shift;
      if (!packs) warp.at(slot, lane) = bits >> shift;
      shift += part.bits;
    }
    if (packs) warp.at(whole, lane) = bits;
  });
}

Action move(const Statement& statement) {
  if (statement.operands[0].slots.size() + statement.operands[1].slots.size() > 2) return packing_move(statement);
  if (statement.slot(1) == kClock) {
    constexpr int kCyclesBetweenLooks = 1000;
    return by_lane([to = statement.slot(0)](Warp& warp, int lane) {
      warp.at(to, lane) = warp.at(kClock, lane) += kCyclesBetweenLooks;
    });
  }
  return lanewise<1>(statement, [offset = statement.operands[1].offset](uint64_t bits) { return bits + offset; });
}

double real_of(Type type, uint64_t bits) {
  return type.bits == 16   ? from_bits<_Float16>(bits)
         : type.bits == 32 ? from_bits<float>(bits)
                           : from_bits<double>(bits);
}

uint64_t nearest_float(Type type, auto number) {
  if (type.bits == 16) return to_bits(static_cast<_Float16>(number));
  return type.bits == 32 ? to_bits(static_cast<float>(number)) : to_bits(static_cast<double>(number));
}

/// A long double holds every integer of 64 bits.
uint64_t saturated(Type type, long double number) {
  if (std::isnan(number)) return 0;
  const auto most = static_cast<long double>(~uint64_t{} >> (64 - type.bits + (type.kind == 's' ? 1 : 0)));
  if (type.kind == 's') return static_cast<int64_t>(std::clamp(number, -most - 1, most));
  return static_cast<uint64_t>(std::clamp(number, 0.0L, most));
}

Action from_float(const Statement& statement, Type from, Type to) {
  const char rounding = statement.name[1].size() == 3 && statement.name[1].ends_with('i') ? statement.name[1][1] : ' ';
  if (statement.has("f16x2")) {
    return lanewise<2>(statement, [=](uint64_t high, uint64_t low) {
      return nearest_float(to, from_bits<float>(high)) << 16 | nearest_float(to, from_bits<float>(low));
    });
  }
  if (statement.has("tf32")) return lanewise<1>(statement, nearest_tf32);
  if (from.bits == 32 && to.kind == 'f' && rounding == ' ')
    return lanewise<1>(statement, [=](uint64_t bits) { return nearest_float(to, from_bits<float>(bits)); });
  return lanewise<1>(statement, [=](uint64_t bits) {
    double number = real_of(from, bits);
    if (rounding == 'n') number = std::nearbyint(number);
    if (rounding == 'z') number = std::trunc(number);
    if (rounding == 'm') number = std::floor(number);
    if (rounding == 'p') number = std::ceil(number);
    return to.kind == 'f' ? nearest_float(to, number) : saturated(to, number);
  });
}

Action convert(const Statement& statement) {
  if (statement.has("pack")) {
    return lanewise<3>(statement, [to = statement.type(2)](int32_t high, int32_t low, uint64_t earlier) {
      return earlier << 16 | (saturated(to, high) & 0xFF) << 8 | (saturated(to, low) & 0xFF);
    });
  }
  if (statement.has("rz") || statement.has("rm") || statement.has("rp") || statement.has("sat")) return nullptr;
  const Type from = statement.type();
  const Type to = statement.type(1);
  if (from.kind == 'f') return from_float(statement, from, to);
  if (to.kind != 'f') return lanewise<1>(statement, [=](uint64_t bits) { return to.extended(from.extended(bits)); });
  return lanewise<1>(statement, [=](uint64_t bits) {
    bits = from.extended(bits);
    return from.kind == 's' ? nearest_float(to, static_cast<int64_t>(bits)) : nearest_float(to, bits);
  });
}

}  // namespace

Action conversion(const Statement& statement) {
  return statement.name[0] == "mov" ? move(statement) : statement.name[0] == "cvt" ? convert(statement) : nullptr;
}

}  // namespace simulator
