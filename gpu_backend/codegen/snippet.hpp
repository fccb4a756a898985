#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "graph/analysis/region.hpp"

namespace infer {

/// A piece of a program that can stand beside others like it. It names its functions as OWN(name), and its
/// definitions end with it.
struct Snippet {
  std::map<std::string, std::string> definitions;
  std::string text;

  // Its kernel's last arguments, which are no part of its code.
  std::vector<int> symbols;       ///< Those whose values are `size0`, `size1` and so on.
  std::vector<uint32_t> numbers;  ///< `number0`, `number1` and so on.

  /// A number that is known when the kernel is built, as the length of an array must be.
  void define(const std::string& name, int64_t value);
  /// One that may be open. It is then of type INDEX, and valid wherever the operands are in scope.
  void define_size(const std::string& name, Extent value);
  /// Adds a number to the operands, and gives its name.
  std::string add_number(uint32_t bits);

  auto operator<=>(const Snippet& other) const {
    return std::tie(definitions, text) <=> std::tie(other.definitions, other.text);
  }
  bool operator==(const Snippet& other) const { return std::is_eq(*this <=> other); }
};

/// Collects snippets into one program, since a build costs far more than a kernel in it. Equal snippets go in once.
class SnippetSet {
 public:
  /// Returns the snippet's number, with which OWN(name) is name_NUMBER.
  int add(const Snippet& snippet);

  int size() const { return static_cast<int>(numbers_.size()); }
  const std::map<Snippet, int>& numbers() const { return numbers_; }
  const std::string& text() const { return text_; }

 private:
  std::map<Snippet, int> numbers_;
  std::string text_;
};

/// With those of a few pointers, so many arguments fit in the 1,024 bytes that OpenCL promises.
inline constexpr int kMostNumberArguments = 48;

/// An open extent as an expression of `type`, in a snippet with these symbols.
std::string formula_in_kernel(Extent extent, const std::vector<int>& symbols, std::string_view type);

/// What a program starts with. It may use the instructions of NVIDIA's GPUs with this compute capability, unless that
/// is 0.
std::string prelude(int capability);

/// The pointers that generated code uses: `out` to the root, then `in0`, `in1` and so on to the region's inputs.
struct Pointer {
  std::string type;
  std::string name;
};
std::vector<Pointer> pointers_of(const Graph& graph, const Region& region);

/// A snippet with these definitions, where the operands are the region's pointers, `status` and its symbols:
///   PARAMETERS, ARGUMENTS    the operands, for declaring and for calling a function
///   KERNEL_PARAMETERS        a buffer and a byte offset for each pointer, then the other operands
///   DECLARE_POINTERS         makes the pointers from those
Snippet snippet_with_operands(const Graph& graph, const Region& region);

}  // namespace infer
