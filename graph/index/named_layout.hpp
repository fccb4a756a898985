#pragma once

#include <string>

#include "graph/index/layout.hpp"

namespace infer {

/// A layout as users name it, which serves several ranks.
///
/// A name with "yx" is for convolutions, and those letters stand for all the spatial axes: "b_fs_yx_fsv16", or for
/// weights "os_iyx_osv16". One without is for matrix products, and for the last two axes: "bs_f_bsv16", "os_i_osv16".
class NamedLayout {
 public:
  /// Throws a UsageError if the name spells no layout.
  explicit NamedLayout(std::string name);

  bool is_for_weights() const { return name_.find('i') != std::string::npos; }
  bool is_for_matrices() const { return name_.find("yx") == std::string::npos; }

  /// The rank is at least 2.
  Layout at_rank(int rank) const;

 private:
  friend class Members;
  static constexpr size_t kMembers = 1;

  NamedLayout() = default;
  std::vector<Layout::Level> levels(int rank) const;

  std::string name_;
};

}  // namespace infer
