#pragma once

#include <string>
#include <vector>

#include "graph/graph.hpp"

// A pattern picks the model's nodes by their name or their operator, with the shell's wildcards: * ? and [...].

namespace infer {

bool matches_any(const std::vector<std::string>& patterns, const Origin& node);

/// The narrowest pattern that picks this node.
std::string pattern_for(const Origin& node);

}  // namespace infer
