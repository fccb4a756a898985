#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/log.hpp"
#include "importer/staging.hpp"

// From a detector's raw outputs to boxes, as more of its graph.

namespace infer {

/// The output that detection adds: f32 [images, rows, 6], where a row is the left, top, right and bottom of a box in
/// the input's pixels, its score and its class. The best come first, and the rows after the last box are zeros.
constexpr std::string_view kDetectionsOutput = "detections";
/// The operator of the nodes that detection adds.
constexpr std::string_view kDetectionOperator = "infer.Detect";

struct Detection {
  double confidence = 0.25;  ///< The score that a box must pass.
  double overlap = 0.45;  ///< The intersection over union above which the better of one class's boxes drops the other.
  std::string head;       ///< One of `head_names`; empty to tell it from the outputs.
  std::vector<std::string> labels;
  std::map<std::string, std::string> metadata;  ///< The model's.
};

/// How the outputs can be laid out. docs/detection.md describes each.
std::vector<std::string> head_names();

/// The classes' names in a model's metadata, as Python or JSON writes a list or a dictionary of them.
std::vector<std::string> labels_in(const std::map<std::string, std::string>& metadata);

/// Whether labels name all of a DETR's classes, and the last is not "no object". Each class is then scored by itself.
bool names_every_object(const std::vector<std::string>& labels, int64_t classes);

/// Throws a UsageError if the outputs fit no head, or more than one.
Graph with_detections(Graph graph, Staging& staging, const Detection& detection, const Logger& log);

}  // namespace infer
