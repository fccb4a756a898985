#include "importer/operator_table.hpp"

#include <algorithm>

#include "importer/operators/families.hpp"

namespace infer {

Items Operator::lower(const OnnxNode& node) const {
  return std::visit([&](auto* body) { return Items{body(node)}; }, function);
}

const OperatorTable& all_operators() {
  static const OperatorTable kTable = [] {
    OperatorTable table;
    for (const auto family : kOperatorFamilies) std::ranges::copy(family(), std::back_inserter(table));
    std::ranges::sort(table, {}, &Operator::type);
    return table;
  }();
  return kTable;
}

const Operator* find_operator(std::string_view type) {
  const auto found = std::ranges::lower_bound(all_operators(), type, {}, &Operator::type);
  return found != all_operators().end() && found->type == type ? &*found : nullptr;
}

}  // namespace infer
