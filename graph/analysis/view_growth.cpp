#include "graph/analysis/view_growth.hpp"

#include <algorithm>
#include <map>

namespace infer {

int64_t growth_through(const View& view) {
  // The most uses of one variable, or the deepest nesting.
  int64_t growth = 1;
  std::map<int64_t, int64_t> uses;
  const auto visit = [&](const auto& self, const Index& index, int64_t depth) -> void {
    for (const auto& [factor, atom] : index.terms()) {
      if (atom->kind == Index::Atom::Kind::Variable) growth = std::max({growth, depth, ++uses[atom->number]});
      self(self, atom->left, depth + 1);
      self(self, atom->right, depth + 1);
    }
  };
  for (const Index& index : view.source) visit(visit, index, 1);
  for (const Bound& bound : view.condition) visit(visit, bound.index, 1);
  return growth;
}

}  // namespace infer
