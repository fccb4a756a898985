#pragma once

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "importer/format/definitions.hpp"

namespace infer {

inline constexpr size_t kVariadic = std::numeric_limits<size_t>::max();

/// What an operator understands of a node, over all its versions. A node is checked against it before anything is
/// imported, so nothing that a model asks for is dropped unseen.
struct Signature {
  size_t inputs = 0;  ///< At most.
  /// Separated by spaces. "axis" takes any value, "mode=wrap|edge" only those, and "to:type" an element type.
  std::string_view attributes;
  std::string_view more_attributes;  ///< The same, for those that a family shares.

  /// What follows the name of an attribute above. Nothing if it is not there.
  std::optional<std::string_view> constraint(std::string_view attribute) const;
  /// The values that an attribute is confined to, its default first.
  std::vector<std::string_view> choices(std::string_view attribute) const;
};

/// The latest version of a domain whose definitions the operators follow.
int64_t newest_known_opset(std::string_view domain);

struct Review {
  std::vector<std::string> objections;  ///< Why the node cannot be run.
  std::vector<std::string> ignored;     ///< Its attributes that mean nothing to its operator.
};

/// `attributes` are the node's own, or those with a function's references filled in.
Review review(const NodeDefinition& node, const Attributes& attributes, const Signature& signature);

}  // namespace infer
