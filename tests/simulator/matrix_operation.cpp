// The tensor cores, and the loads and stores of their operands. A warp's part of a wgmma is done when it is issued.

#include "machine.hpp"
#include "swizzle.hpp"

namespace simulator {
namespace {

constexpr int kRows = 16;
constexpr int kDepthBytes = 32;
constexpr int kMostColumns = 256;

/// ldmatrix and stmatrix. Lane 8m + r gives the address of row r in square m.
Action transfer_squares(const Statement& statement) {
  const bool loads = statement.name[0] == "ldmatrix";
  const bool is_transposed = statement.has("trans");
  const std::vector<Slot> squares = statement.operands[loads ? 0 : 1].slots;
  return [=, address = statement.operands[loads ? 1 : 0]](Warp& warp, Mask /*lanes*/) {
    std::array<uint16_t*, kWarpSize> rows{};
    for (int row = 0; row < 8 * std::ssize(squares); ++row)
      rows[row] = reinterpret_cast<uint16_t*>(warp.group->in_shared(warp.address(address, row), 16, 16));
    for (int first = 0; const Slot square : squares) {
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const auto element = [&](int column) -> uint16_t& {
          return is_transposed ? rows[first + column][lane / 4] : rows[first + lane / 4][column];
        };
        uint16_t& low = element(lane % 4 * 2);
        uint16_t& high = element(lane % 4 * 2 + 1);
        if (loads) {
          warp.at(square, lane) = uint32_t{high} << 16 | low;
        } else {
          low = warp[square][lane];
          high = warp[square][lane] >> 16;
        }
      }
      first += 8;
    }
    return Flow::Next;
  };
}

/// A factor's bytes along the depth, for each of its rows or columns.
using Line = std::array<std::byte, kDepthBytes>;
using Factor = std::array<Line, kMostColumns>;

/// Each register holds four bytes in each of eight lines. The first `blocks` registers hold different lines.
void read_registers(const Warp& warp, const std::vector<Slot>& slots, int blocks, Factor& factor) {
  for (int which = 0; which < std::ssize(slots); ++which) {
    for (int lane = 0; lane < kWarpSize; ++lane)
      std::memcpy(&factor[which % blocks * 8 + lane / 4][which / blocks * 16 + lane % 4 * 4], &warp[slots[which]][lane],
                  4);
  }
}

/// A matrix in shared memory.
struct Descriptor {
  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  uint32_t width;

  explicit Descriptor(uint64_t bits)
      : start(bits % 0x4000 * 16),
        leading((bits >> 16) % 0x4000 * 16),
        stride((bits >> 32) % 0x4000 * 16),
        width(bits >> 62 == 0 ? 16 : 256 >> (bits >> 62)) {}

  /// Halves may be transposed, and then have neighbouring lines side by side.
  void read(Group& group, int first, int count, bool is_transposed, Factor& factor) const {
    if (is_transposed && width == 16) throw Fault("the simulator lacks transposed matrices without a swizzle");
    const int piece = is_transposed ? 2 : 16;
    for (int line = first; line < first + count; ++line) {
      for (int part = 0; part < kDepthBytes / piece; ++part) {
        const uint32_t offset =
            is_transposed ? line * 2 / width * leading + line * 2 % width + part / 8 * stride + part % 8 * width
                          : line / 8 * stride + line % 8 * width + part * (width == 16 ? leading : 16);
        const std::byte* from = group.in_shared(swizzled(start + offset, width), piece, piece);
        std::copy_n(from, piece, &factor[line - first][part * piece]);
      }
    }
  }
};

/// Floats hold bytes, and their sums over one instruction's depth, exactly.
float element_of(const Line& line, Type type, int step) {
  if (type.bits == 8) return static_cast<float>(static_cast<int>(type.extended(std::to_integer<uint64_t>(line[step]))));
  uint32_t bits = 0;
  std::memcpy(&bits, &line[step * type.bits / 32 * 4], sizeof bits);
  return type.bits == 16 ? from_bits<_Float16>(bits >> step % 2 * 16) : from_bits<float>(bits & ~0x1FFF);
}

struct Product {
  Type left;
  Type right;
  int depth;
  std::vector<Slot> sums;

  int columns() const { return static_cast<int>(sums.size()) * 2; }

  /// `earlier` is empty if the sums start anew.
  void add(Warp& warp, const Factor& lefts, const Factor& rights, const std::vector<Slot>& earlier) const {
    std::array<std::array<float, kRows>, kDepthBytes> steps;
    for (int step = 0; step < depth; ++step) {
      for (int row = 0; row < kRows; ++row) steps[step][row] = element_of(lefts[row], left, step);
    }
    for (int column = 0; column < columns(); ++column) {
      std::array<float, kRows> parts{};
      for (int step = 0; step < depth; ++step) {
        const float factor = element_of(rights[column], right, step);
        for (int row = 0; row < kRows; ++row) parts[row] += steps[step][row] * factor;
      }
      for (int row = 0; row < kRows; ++row) {
        const int which = column / 8 * 4 + row / 8 * 2 + column % 2;
        const int lane = row % 8 * 4 + column % 8 / 2;
        const uint64_t old = earlier.empty() ? 0 : warp[earlier[which]][lane];
        warp.at(sums[which], lane) =
            left.kind == 'f' ? to_bits(from_bits<float>(old) + parts[row]) : old + static_cast<int64_t>(parts[row]);
      }
    }
  }
};

Action warp_product(const Statement& statement) {
  const int depth = static_cast<int>(statement.operands[2].slots.size()) * 128 / statement.type(1).bits;
  const Product product{statement.type(2), statement.type(1), depth, statement.operands[0].slots};
  if (statement.type().bits != 32 || !statement.name[3].starts_with("m16n8")) return nullptr;
  return [=, operands = statement.operands](Warp& warp, Mask /*lanes*/) {
    Factor lefts;
    Factor rights;
    read_registers(warp, operands[1].slots, 2, lefts);
    read_registers(warp, operands[2].slots, 1, rights);
    product.add(warp, lefts, rights, operands[3].slots);
    return Flow::Next;
  };
}

Action group_product(const Statement& statement) {
  const Product product{statement.type(1), statement.type(), kDepthBytes * 8 / statement.type().bits,
                        statement.operands[0].slots};
  const bool holds_left = statement.operands[1].slots.size() > 1;
  return [=](Warp& warp, Mask /*lanes*/) {
    const auto number = [&](size_t operand) { return warp[statement.slot(operand)][0]; };
    const bool are_halves = product.right.bits == 16;
    Factor lefts;
    Factor rights;
    if (holds_left) {
      read_registers(warp, statement.operands[1].slots, 2, lefts);
    } else {
      Descriptor(number(1)).read(*warp.group, warp.number % 4 * kRows, kRows, are_halves && number(6) != 0, lefts);
    }
    const bool is_transposed = are_halves && number(statement.operands.size() - 1) != 0;
    Descriptor(number(2)).read(*warp.group, 0, product.columns(), is_transposed, rights);
    product.add(warp, lefts, rights, (number(3) & 1) != 0 ? product.sums : std::vector<Slot>());
    return Flow::Next;
  };
}

}  // namespace

Action matrix_operation(const Statement& statement) {
  const std::string& name = statement.name[0];
  if (name == "ldmatrix" || name == "stmatrix") return transfer_squares(statement);
  if (name == "mma") return warp_product(statement);
  return statement.has("mma_async") ? group_product(statement) : nullptr;
}

}  // namespace simulator
