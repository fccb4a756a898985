#include "engine/node_patterns.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace infer {

bool matches_any(const std::vector<std::string>& patterns, const Origin& node) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    // A name can itself hold brackets, so it is tried as plain text too.
    return pattern == node.name || fnmatch(pattern.c_str(), node.name.c_str(), 0) == 0 ||
           fnmatch(pattern.c_str(), node.operator_type.c_str(), 0) == 0;
  });
}

std::string pattern_for(const Origin& node) { return node.name.empty() ? node.operator_type : node.name; }

}  // namespace infer
