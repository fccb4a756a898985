#include "graph/data/data_type.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "graph/data/float_format.hpp"

namespace infer {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Traits {
  std::string_view name;
  int bits;
  Scalar lowest;
  Scalar highest;
  Scalar (*load)(const std::byte*);
  void (*store)(std::byte*, Scalar);
};

template <class Stored>
Scalar load(const std::byte* from) {
  Stored value;
  std::memcpy(&value, from, sizeof value);
  return static_cast<std::conditional_t<std::is_integral_v<Stored>, int64_t, double>>(value);
}

template <class Stored>
void store(std::byte* to, Scalar value) {
  Stored stored;
  if constexpr (std::is_integral_v<Stored>) {
    // Only a u64 holds the numbers at which `to_integer` saturates.
    const double real = to_double(value);
    const bool is_huge = std::is_same_v<Stored, uint64_t> && std::holds_alternative<double>(value) && real >= 0x1p63;
    stored = static_cast<Stored>(to_integer(value));
    if (is_huge) stored = real < 0x1p64 ? static_cast<Stored>(real) : std::numeric_limits<Stored>::max();
  } else {
    stored = std::visit([](auto number) { return static_cast<Stored>(number); }, value);
  }
  std::memcpy(to, &stored, sizeof stored);
}

template <class Stored>
constexpr Traits integer(std::string_view name) {
  using Limits = std::numeric_limits<Stored>;
  return {name,         8 * sizeof(Stored), static_cast<int64_t>(Limits::min()), static_cast<int64_t>(Limits::max()),
          load<Stored>, store<Stored>};
}

template <class Stored>
constexpr Traits floating(std::string_view name) {
  return {name, 8 * sizeof(Stored), -kInfinity, kInfinity, load<Stored>, store<Stored>};
}

template <int bits, bool is_signed>
constexpr Traits short_integer(std::string_view name) {
  constexpr int64_t kLowest = is_signed ? -(1 << (bits - 1)) : 0;
  constexpr int64_t kMask = (1 << bits) - 1;
  const auto wrap = [](std::byte* to, Scalar value) {
    store<int8_t>(to, (((to_integer(value) & kMask) - kLowest) & kMask) + kLowest);
  };
  return {name, bits, kLowest, kLowest + kMask, load<int8_t>, wrap};
}

template <DataType type>
constexpr Traits short_float(std::string_view name, double low, double high) {
  constexpr int kBits = float_format(type)->bits();
  using Code = std::conditional_t<(kBits > 8), uint16_t, uint8_t>;
  return {name,
          kBits,
          low,
          high,
          [](const std::byte* from) -> Scalar { return float_format(type)->decode(to_integer(load<Code>(from))); },
          [](std::byte* to, Scalar value) { store<Code>(to, float_format(type)->encode(to_double(value))); }};
}

Scalar load_bool(const std::byte* from) { return static_cast<int64_t>(*from != std::byte{0}); }
void store_bool(std::byte* to, Scalar value) { *to = static_cast<std::byte>(to_double(value) != 0); }

// In DataType's order.
constexpr std::array kTraits{
    Traits{"bool", 8, int64_t{0}, int64_t{1}, load_bool, store_bool},
    integer<int8_t>("i8"),
    integer<uint8_t>("u8"),
    integer<int16_t>("i16"),
    integer<uint16_t>("u16"),
    integer<int32_t>("i32"),
    integer<uint32_t>("u32"),
    integer<int64_t>("i64"),
    integer<uint64_t>("u64"),
    floating<_Float16>("f16"),
    floating<float>("f32"),
    floating<double>("f64"),
    short_float<DataType::BF16>("bf16", -kInfinity, kInfinity),
    short_float<DataType::F8E4M3FN>("f8e4m3fn", -448, 448),
    short_float<DataType::F8E4M3FNUZ>("f8e4m3fnuz", -240, 240),
    short_float<DataType::F8E5M2>("f8e5m2", -kInfinity, kInfinity),
    short_float<DataType::F8E5M2FNUZ>("f8e5m2fnuz", -57344, 57344),
    short_float<DataType::F8E8M0>("f8e8m0", 0x1p-127, 0x1p127),
    short_float<DataType::F4E2M1>("f4e2m1", -6, 6),
    short_integer<4, true>("i4"),
    short_integer<4, false>("u4"),
    short_integer<2, true>("i2"),
    short_integer<2, false>("u2"),
    integer<uint64_t>("string"),
};

const Traits& traits(DataType type) { return kTraits.at(static_cast<size_t>(type)); }

}  // namespace

std::string_view name_of(DataType type) { return traits(type).name; }
int64_t size_of(DataType type) { return (bits_of(type) + 7) / 8; }
int bits_of(DataType type) { return traits(type).bits; }
bool is_float(DataType type) { return std::holds_alternative<double>(lowest(type)); }
bool is_unsigned(DataType type) { return lowest(type) == Scalar{int64_t{0}}; }
Scalar lowest(DataType type) { return traits(type).lowest; }
Scalar highest(DataType type) { return traits(type).highest; }

double to_double(Scalar value) {
  return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

int64_t to_integer(Scalar value) {
  if (const auto* exact = std::get_if<int64_t>(&value)) return *exact;
  const double real = std::get<double>(value);
  if (std::isnan(real)) return 0;
  if (real >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return static_cast<int64_t>(std::fmax(real, -0x1p63));
}

Scalar load_element(DataType type, const std::byte* from) { return traits(type).load(from); }
void store_element(DataType type, std::byte* to, Scalar value) { traits(type).store(to, value); }

Scalar round_to(DataType type, Scalar value) {
  std::array<std::byte, sizeof(double)> bytes{};
  store_element(type, bytes.data(), value);
  return load_element(type, bytes.data());
}

}  // namespace infer
