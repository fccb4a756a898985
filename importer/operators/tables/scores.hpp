#pragma once

#include <string_view>

#include "importer/onnx_node.hpp"

// What the classifiers and regressors of ai.onnx.ml share.

namespace infer {

inline constexpr std::string_view kTransformAttribute = "post_transform=NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT";

/// The first input as [rows, columns], in f64 if it is so already and may stay so, and else in f32.
Value feature_rows(const OnnxNode& node, bool keeps_doubles = false);

/// [rows, classes] scores after one of the transforms above.
Value transformed(Value scores, std::string_view transform);

/// [rows, 2] from the second class's [rows, 1]: probabilities add up to 1, and margins to 0.
Value for_both_classes(Value score, bool is_probability);

/// The label of each row's first best score.
Value best_labels(const OnnxNode& node, Value scores);

/// A classifier's outputs: the labels of the best scores, and the scores transformed, in f32.
Items classified(const OnnxNode& node, Value scores);

}  // namespace infer
