#include "graph/archive/archive.hpp"

#include <algorithm>

#include "graph/archive/formats.hpp"

namespace infer {
namespace {

/// A number takes seven bits a byte. This one says that more follow.
constexpr uint64_t kMoreBytes = 0x80;

}  // namespace

ArchiveWriter::ArchiveWriter(std::span<const Tensor> known) {
  for (const Tensor& tensor : known) elements_.try_emplace({tensor.bytes().data(), tensor.bytes().size()}, ++count_);
}

ArchiveReader::ArchiveReader(std::string_view bytes, std::span<const Tensor> known) : rest_(bytes) {
  for (const Tensor& tensor : known) shared_.emplace_back(std::make_shared<const Tensor>(tensor));
  symbols_->freeze();
}

void ArchiveWriter::number(int64_t value) {
  // The sign goes last, so that small negative numbers are short too.
  uint64_t bits = static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
  for (; bits >= kMoreBytes; bits >>= 7) bytes_ += static_cast<char>(bits | kMoreBytes);
  bytes_ += static_cast<char>(bits);
}

int64_t ArchiveReader::number() {
  uint64_t bits = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    bits |= byte % kMoreBytes << shift;
    if (byte < kMoreBytes) return static_cast<int64_t>(bits >> 1 ^ -(bits & 1));
  }
  throw DamagedArchive();
}

size_t ArchiveReader::count() {
  const auto things = static_cast<size_t>(number());
  if (things > rest_.size()) throw DamagedArchive();
  return things;
}

void ArchiveWriter::raw(std::string_view bytes) {
  number(std::ssize(bytes));
  bytes_ += bytes;
}

std::string_view ArchiveReader::raw() {
  const size_t size = count();
  return std::exchange(rest_, rest_.substr(size)).substr(0, size);
}

void ArchiveWriter::once(auto& numbers, const auto& key, const auto& write_contents) {
  if (const auto known = numbers.find(key); known != numbers.end()) return number(known->second);
  number(0);
  write_contents();
  numbers.emplace(key, ++count_);
}

void ArchiveWriter::shared(const void* object, const std::function<void()>& write_contents) {
  once(objects_, object, write_contents);
}

void ArchiveWriter::text(const std::string& value) {
  once(texts_, value, [&] { raw(value); });
}

std::string ArchiveReader::text() {
  return std::string(shared<std::string_view>([&] { return raw(); }));
}

void ArchiveWriter::tensor(const Tensor& value) {
  const std::span<const std::byte> bytes = value.bytes();
  once(elements_, std::pair(bytes.data(), bytes.size()),
       [&] { raw({reinterpret_cast<const char*>(bytes.data()), bytes.size()}); });
  write(value.type(), value.shape());
}

Tensor ArchiveReader::tensor() {
  const auto elements = shared<std::shared_ptr<const Tensor>>([&] {
    const std::string_view text = raw();
    const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
    return std::make_shared<const Tensor>(
        Tensor::from_bytes(DataType::U8, {std::ssize(bytes)}, {bytes.begin(), bytes.end()}));
  });
  const auto type = read<DataType>();
  return {type, read<Shape>(), elements->bytes(), elements->owner()};
}

void ArchiveWriter::extent(Extent value) {
  write(value.is_open());
  if (!value.is_open()) return number(value);
  const Formula& formula = *value.formula();
  shared(&formula, [&] {
    write(formula.core->learned, formula.polynomial.terms().size());
    for (const auto& [monomial, coefficient] : formula.polynomial.terms()) {
      write(coefficient, monomial.size());
      for (const int which : monomial) {
        Symbols::Unknown unknown = formula.symbols.unknown_at(which);
        unknown.example = 0;
        shared(&formula.symbols.unknown_at(which), [&] { write(unknown); });
      }
    }
  });
}

Extent ArchiveReader::extent() {
  if (!read<bool>()) return number();
  return shared<Extent>([&] {
    read<Range>();  // Only symbols that are still at work need it.
    Polynomial polynomial;
    for (size_t terms = count(); terms > 0; --terms) {
      const int64_t coefficient = number();
      Polynomial::Monomial monomial(count());
      for (int& unknown : monomial) unknown = shared<int>([&] { return symbols_->restore(read<Symbols::Unknown>()); });
      std::ranges::sort(monomial, std::greater{});
      polynomial = polynomial + Polynomial(coefficient, monomial);
    }
    return symbols_->restore(polynomial);
  });
}

}  // namespace infer
