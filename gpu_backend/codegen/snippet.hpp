#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "graph/analysis/region.hpp"

namespace infer {

/// A piece of a program that can stand beside others like it. It names its functions as OWN(name), and its
/// definitions end with it.
struct Snippet {
  std::map<std::string, std::string> definitions;
  std::string text;
  std::set<std::string> sizes;  ///< The definitions that come from `define_size`.

  /// A number that is known when the kernel is built, as the length of an array must be.
  void define(const std::string& name, int64_t value);
  /// One that may also become a variable of type INDEX, wherever the operands are in scope: see Lifter.
  void define_size(const std::string& name, int64_t value);

  auto operator<=>(const Snippet&) const = default;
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

/// What a program starts with.
std::string prelude(bool has_ptx);

/// The pointers that generated code uses: `out` to the root, then `in0`, `in1` and so on to the region's inputs.
struct Pointer {
  std::string type;
  std::string name;
};
std::vector<Pointer> pointers_of(const Graph& graph, const Region& region);

/// A snippet with these definitions, where the operands are the region's pointers and `status`:
///   PARAMETERS, ARGUMENTS    the operands, for declaring and for calling a function
///   KERNEL_PARAMETERS        a buffer and a byte offset for each pointer, then `status`
///   DECLARE_POINTERS         makes the pointers from those
Snippet snippet_with_operands(const Graph& graph, const Region& region);

}  // namespace infer
