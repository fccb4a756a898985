#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <optional>
#include <ranges>
#include <variant>

#include "graph/archive/archive.hpp"
#include "graph/archive/members.hpp"

// The formats of numbers and of the standard library's types, and that of any type whose members have one. So a new
// member, or a new operation, needs no code here.

namespace infer {

template <class Type>
struct Format {
  static void write(ArchiveWriter& writer, const Type& object) {
    std::apply([&](const auto&... members) { writer.write(members...); }, Members::of(object));
  }
  static Type read(ArchiveReader& reader) {
    return read_members(reader, std::type_identity<decltype(Members::of(std::declval<Type&>()))>());
  }

 private:
  template <class... Types>
  static Type read_members([[maybe_unused]] ArchiveReader& reader,
                           std::type_identity<std::tuple<Types&...>> /*members*/) {
    // Braces fix the order of the reads.
    return std::apply([](Types&&... members) { return Members::make<Type>(std::move(members)...); },
                      std::tuple<Types...>{reader.read<Types>()...});
  }
};

template <class Type>
  requires std::integral<Type> || std::is_enum_v<Type>
struct Format<Type> {
  static void write(ArchiveWriter& writer, Type value) { writer.number(static_cast<int64_t>(value)); }
  static Type read(ArchiveReader& reader) { return static_cast<Type>(reader.number()); }
};

template <std::floating_point Type>
struct Format<Type> {
  using Bits = std::conditional_t<sizeof(Type) == sizeof(int32_t), int32_t, int64_t>;
  static void write(ArchiveWriter& writer, Type value) { writer.write(std::bit_cast<Bits>(value)); }
  static Type read(ArchiveReader& reader) { return std::bit_cast<Type>(reader.read<Bits>()); }
};

template <>
struct Format<std::string> {
  static void write(ArchiveWriter& writer, const std::string& value) { writer.text(value); }
  static std::string read(ArchiveReader& reader) { return reader.text(); }
};

template <>
struct Format<Tensor> {
  static void write(ArchiveWriter& writer, const Tensor& value) { writer.tensor(value); }
  static Tensor read(ArchiveReader& reader) { return reader.tensor(); }
};

template <>
struct Format<Extent> {
  static void write(ArchiveWriter& writer, Extent value) { writer.extent(value); }
  static Extent read(ArchiveReader& reader) { return reader.extent(); }
};

/// Whatever owned the symbols of its extents comes back owning the reader's.
template <>
struct Format<std::shared_ptr<const Symbols>> {
  static void write(ArchiveWriter& writer, const std::shared_ptr<const Symbols>& /*value*/) { writer.number(0); }
  static std::shared_ptr<const Symbols> read(ArchiveReader& reader) {
    reader.number();
    return reader.symbols();
  }
};

/// The pointer is never null.
template <class Type>
struct Format<std::shared_ptr<const Type>> {
  static void write(ArchiveWriter& writer, const std::shared_ptr<const Type>& value) {
    writer.shared(value.get(), [&] { writer.write(*value); });
  }
  static std::shared_ptr<const Type> read(ArchiveReader& reader) {
    return reader.shared<std::shared_ptr<const Type>>(
        [&] { return std::make_shared<const Type>(reader.read<Type>()); });
  }
};

template <class Type>
struct Format<std::optional<Type>> {
  static void write(ArchiveWriter& writer, const std::optional<Type>& value) {
    writer.write(value.has_value());
    if (value) writer.write(*value);
  }
  static std::optional<Type> read(ArchiveReader& reader) {
    if (!reader.read<bool>()) return std::nullopt;
    return reader.read<Type>();
  }
};

template <class... Types>
struct Format<std::variant<Types...>> {
  using Variant = std::variant<Types...>;
  static void write(ArchiveWriter& writer, const Variant& value) {
    std::visit([&](const auto& held) { writer.write(value.index(), held); }, value);
  }
  static Variant read(ArchiveReader& reader) {
    constexpr std::array kReaders{&read_as<Types>...};
    const auto index = reader.read<size_t>();
    if (index >= kReaders.size()) throw DamagedArchive();
    return kReaders[index](reader);
  }

 private:
  template <class Type>
  static Variant read_as(ArchiveReader& reader) {
    return reader.read<Type>();
  }
};

template <class First, class Second>
struct Format<std::pair<First, Second>> {
  static void write(ArchiveWriter& writer, const std::pair<First, Second>& value) {
    writer.write(value.first, value.second);
  }
  static std::pair<First, Second> read(ArchiveReader& reader) {
    return {reader.read<std::remove_const_t<First>>(), reader.read<Second>()};
  }
};

template <class Type, size_t Size>
struct Format<std::array<Type, Size>> {
  static void write(ArchiveWriter& writer, const std::array<Type, Size>& values) {
    for (const Type& value : values) writer.write(value);
  }
  static std::array<Type, Size> read(ArchiveReader& reader) {
    std::array<Type, Size> values{};
    for (Type& value : values) value = reader.read<Type>();
    return values;
  }
};

/// Vectors, sets and maps.
template <class Container>
  requires requires { typename Container::allocator_type; }
struct Format<Container> {
  using Element = typename Container::value_type;
  static void write(ArchiveWriter& writer, const Container& values) {
    writer.write(values.size());
    for (const auto& value : values) writer.write<Element>(value);
  }
  static Container read(ArchiveReader& reader) {
    Container values;
    const size_t count = reader.count();
    if constexpr (std::ranges::contiguous_range<Container>) values.reserve(count);
    for (size_t which = 0; which < count; ++which) values.insert(values.end(), reader.read<Element>());
    return values;
  }
};

}  // namespace infer
