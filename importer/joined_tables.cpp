// Finds rotary embeddings whose tables for short and for long texts are joined into one.

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "importer/format/definitions.hpp"

namespace infer {
namespace {

/// The names of the main graph's tables of sines, which have a row for each position.
std::set<std::string> tables_of_sines(const GraphDefinition& graph) {
  const std::map<std::string_view, size_t> places{
      {"RotaryEmbedding", 2}, {"com.microsoft.GroupQueryAttention", 8}, {"com.microsoft.RotaryEmbedding", 3}};
  std::set<std::string> names;
  for (const NodeDefinition& node : graph.nodes) {
    const auto place = places.find(node.type);
    if (place != places.end() && place->second < node.inputs.size()) names.insert(node.inputs[place->second]);
  }
  return names;
}

/// Only position 0 turns no feature at all.
std::optional<int64_t> second_start(const Tensor& sines) {
  if (sines.shape().size() != 2 || !is_float(sines.type())) return std::nullopt;
  const int64_t pairs = sines.shape()[1];
  const auto is_start = [&](int64_t row) {
    return std::ranges::all_of(std::views::iota(row * pairs, (row + 1) * pairs),
                               [&](int64_t offset) { return to_double(sines.at(offset)) == 0; });
  };
  for (int64_t row = 2; pairs > 0 && row < sines.shape()[0]; ++row) {
    if (is_start(row) && !is_start(row - 1)) return row;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int64_t> Model::length_of_first_rotary_table() const {
  const GraphDefinition& graph = definition_->graph;
  for (const std::string& name : tables_of_sines(graph)) {
    const auto table = graph.initializers.find(name);
    if (table == graph.initializers.end()) continue;
    if (const std::optional<int64_t> row = second_start(table->second)) return row;
  }
  return std::nullopt;
}

}  // namespace infer
