#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

/// A snippet, and the numbers that it reads in place of literals.
struct LiftedSnippet {
  Snippet snippet;
  /// Their bits. Unless it is empty, a buffer that holds it is the kernel's last argument.
  std::vector<uint64_t> table;
};

/// Makes kernels that differ only in their numbers into one, so that a new size needs no new build.
///
/// It remembers the versions that it has seen of each kernel, and lifts into a table just the numbers in which they
/// differ. The others stay literals that the compiler can fold. Numbers that were equal in every version share an
/// entry, so equal expressions stay equal. What is lifted only ever grows, and therefore settles.
///
/// The numbers are the snippet's `sizes`, and its unsigned and floating-point literals. A plain `16` is never lifted.
class Lifter {
 public:
  /// `subject` says what the kernel computes: only snippets with the same one are compared. Its first `most_exact`
  /// versions are left as they are.
  LiftedSnippet lift(const Snippet& snippet, const std::string& subject, size_t most_exact);

 private:
  /// What the versions show about each number of a kernel, in the order of the text.
  struct History {
    std::set<std::vector<uint64_t>> exact;
    std::vector<uint64_t> first;
    std::vector<bool> varies;
    std::vector<size_t> groups;  ///< The same for numbers that were always equal.

    void add(const std::vector<uint64_t>& numbers);
  };

  /// By the snippet without its numbers, then by subject.
  std::map<Snippet, std::map<std::string, History>> histories_;
};

}  // namespace infer
