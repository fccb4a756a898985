#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memory.hpp"

// A program in PTX, with its names resolved.

namespace simulator {

constexpr int kWarpSize = 32;

/// A register's bits in each lane. Those above its width mean nothing.
using Lanes = std::array<uint64_t, kWarpSize>;
/// A register's number, or the complement of a constant's.
using Slot = int;

/// The first registers, in this order.
constexpr std::array<std::string_view, 18> kSpecialRegisters{
    "%tid.x",    "%tid.y",    "%tid.z",    "%ntid.x",  "%ntid.y",  "%ntid.z",  "%ctaid.x", "%ctaid.y", "%ctaid.z",
    "%nctaid.x", "%nctaid.y", "%nctaid.z", "%envreg3", "%envreg4", "%envreg5", "%clock",   "%smid",    "_"};
constexpr Slot kClock = 15;
constexpr Slot kMultiprocessor = 16;
/// Where the driver's own part of a work-group's shared memory ends.
constexpr uint32_t kFirstSharedByte = 1024;

struct Type {
  char kind;  ///< 'b', 'u', 's' or 'f'.
  int bits;

  /// Nothing for any other part of an instruction's name.
  static std::optional<Type> named(std::string_view name);

  /// A whole number of this type, in 64 bits.
  uint64_t extended(uint64_t value) const {
    const int spare = 64 - bits;
    return kind == 's' ? static_cast<int64_t>(value << spare) >> spare : value << spare >> spare;
  }
};

/// A register or a constant, a vector of them, or an address with its offset and any coordinates.
struct Operand {
  std::vector<Slot> slots;
  int64_t offset = 0;
  bool is_predicate = false;  ///< Known only of the registers that an asm statement declares.
};

/// Where a parameter lies in a lane's local memory. No function is recursive, so that place is fixed.
struct Parameter {
  uint32_t start;
  uint32_t bytes;
  bool is_pointer;
};

struct Statement {
  std::vector<std::string> name;  ///< The parts between its dots.
  std::vector<Operand> operands;
  std::optional<Slot> guard;
  bool is_guard_negated = false;
  int line;
  std::string function;  ///< That holds it.
  size_t target = 0;     ///< Of a branch.
  std::string callee;
  std::vector<Parameter> parameters;  ///< Of a call: its result if it has one, and its arguments.

  bool has(std::string_view part) const { return std::ranges::count(name, part) != 0; }
  /// Counted from the last that its name has.
  Type type(int from_end = 0) const;
  Slot slot(size_t operand) const { return operands.at(operand).slots.at(0); }
};

struct Function {
  size_t start;
  bool is_kernel;
  bool has_result = false;
  std::vector<Parameter> parameters;  ///< As in a call.
  Slot caller;                        ///< Holds the statement to return to.
};

struct Module {
  std::vector<Statement> statements;
  std::map<std::string, Function> functions;
  std::vector<Lanes> constants;
  std::vector<Allocation> tables;  ///< Its variables in global and constant memory.
  int registers = kSpecialRegisters.size();
  uint32_t shared_bytes = kFirstSharedByte;
  uint32_t local_bytes = 0;

  /// Takes what Clang writes. Throws a Fault for anything else.
  explicit Module(std::string_view text);
};

}  // namespace simulator
