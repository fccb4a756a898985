#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/data/tensor.hpp"
#include "graph/sizes/symbols.hpp"

// Values as bytes. The form follows from their types (see formats.hpp) and has no version, so only the build that wrote
// an archive may read it.
//
// Texts, formulas, tensors' elements and whatever a shared pointer holds are written once, and by number from then on.

namespace infer {

/// How one type is written and read.
template <class Type>
struct Format;

class DamagedArchive : public std::runtime_error {
 public:
  DamagedArchive() : std::runtime_error("an archive is damaged") {}
};

/// All that it is given must last as long as it does.
class ArchiveWriter {
 public:
  /// The elements of `known` tensors are left out, since the reader will have them too.
  explicit ArchiveWriter(std::span<const Tensor> known = {});

  template <class... Types>
  void write(const Types&... values) {
    (Format<Types>::write(*this, values), ...);
  }
  const std::string& bytes() const { return bytes_; }

  // What formats are made of.
  void number(int64_t value);
  void text(const std::string& value);
  void tensor(const Tensor& value);
  /// With all that its symbols know of it, and nothing of their examples.
  void extent(Extent value);
  /// Calls `write_contents` unless the object has been written before.
  void shared(const void* object, const std::function<void()>& write_contents);

 private:
  void once(auto& numbers, const auto& key, const auto& write_contents);
  void raw(std::string_view bytes);

  std::string bytes_;
  int64_t count_ = 0;  ///< Of the things that have numbers, which start at 1.
  std::unordered_map<std::string, int64_t> texts_;
  std::unordered_map<const void*, int64_t> objects_;
  std::map<std::pair<const std::byte*, size_t>, int64_t> elements_;
};

/// Throws DamagedArchive where the bytes run out or make no sense. It is no substitute for a checksum.
class ArchiveReader {
 public:
  /// The bytes outlive it.
  explicit ArchiveReader(std::string_view bytes, std::span<const Tensor> known = {});

  template <class Type>
  Type read() {
    return Format<Type>::read(*this);
  }
  /// Those of all the extents that it reads. They are frozen.
  std::shared_ptr<const Symbols> symbols() const { return symbols_; }

  // What formats are made of.
  int64_t number();
  /// A number of things that follow, each in a byte or more.
  size_t count();
  std::string text();
  Tensor tensor();
  Extent extent();
  template <class Type>
  Type shared(const auto& read_contents) {
    const auto place = static_cast<size_t>(number());
    if (place > shared_.size()) throw DamagedArchive();
    const std::any& kept = place == 0 ? shared_.emplace_back(Type(read_contents())) : shared_[place - 1];
    if (kept.type() != typeid(Type)) throw DamagedArchive();
    return std::any_cast<Type>(kept);
  }

 private:
  std::string_view raw();

  std::string_view rest_;
  std::vector<std::any> shared_;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();
};

}  // namespace infer
