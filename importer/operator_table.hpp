#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "importer/onnx_node.hpp"
#include "importer/signature.hpp"

namespace infer {

enum class Arithmetic {
  AsDeclared,
  /// Floats narrower than f32 become f32 on the way in and return on the way out, so that an operator of many steps
  /// rounds once and cannot overflow between them.
  Widened,
};

/// How one ONNX operator, in all of its versions, becomes a tensor expression.
struct Operator {
  std::string_view type;  ///< With its domain, unless that is the default one.
  std::variant<Value (*)(const OnnxNode&), Items (*)(const OnnxNode&)> function;
  Signature signature;
  Arithmetic arithmetic = Arithmetic::AsDeclared;

  Items lower(const OnnxNode& node) const;
};

using OperatorTable = std::vector<Operator>;

/// Sorted by type.
const OperatorTable& all_operators();
/// Null for an operator that we lack.
const Operator* find_operator(std::string_view type);

}  // namespace infer
