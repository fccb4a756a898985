#pragma once

#include <vector>

#include "graph/builder/builder.hpp"

namespace infer {

/// Decision trees, whichever operator described them.
struct Ensemble {
  /// A branch's place, or the complement of a leaf's, which is negative.
  using Link = int64_t;

  struct Branch {
    /// In the order of TreeEnsemble's attribute nodes_modes.
    enum class Test { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member };

    int64_t column;
    Test test;
    double threshold;
    std::vector<double> members;
    bool is_true_if_missing;
    Link if_true;
    Link if_false;
  };

  struct Vote {
    int64_t leaf;
    int64_t target;
    double weight;
  };

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<Vote> votes;
  int64_t leaves = 0;
  int64_t targets = 0;
};

/// [rows, targets]: the votes of the leaves that each row of `x`, in f32 or f64, reaches, folded with Add, Minimum or
/// Maximum. A target without a vote gets 0. Throws a ModelError unless the ensemble is sound.
Value votes_for(Value x, const Ensemble& ensemble, Function fold);

}  // namespace infer
