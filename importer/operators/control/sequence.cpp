#include <algorithm>

#include "importer/operators/families.hpp"
#include "importer/operators/movement/slicing.hpp"
#include "importer/operators/notation.hpp"

// Sequences and optionals exist only during the import: the graph sees the tensors in them.

namespace infer {
namespace {

/// The place in the sequence of input 0 that input `which` names, or else the last. `extra` places lie past its end.
int64_t place(const OnnxNode& node, size_t which, int64_t extra = 0) {
  const int64_t size = std::ssize(as_sequence(node.item(0)));
  const int64_t given = node.read_integer(which, size + extra - 1);
  if (given < -size || given >= size + extra)
    throw ModelError("a sequence of {} tensors has no position {}", size, given);
  return given < 0 ? given + size : given;
}

Value sequence_at(const OnnxNode& node) { return as_sequence(node.item(0))[place(node, 1)]; }

Value sequence_length(const OnnxNode& node) {
  return node.builder().scalar(DataType::I64, std::ssize(as_sequence(node.item(0))));
}

Items sequence_insert(const OnnxNode& node) {
  Sequence sequence = as_sequence(node.item(0));
  sequence.insert(sequence.begin() + place(node, 2, 1), node.input(1));
  return {sequence};
}

Items sequence_erase(const OnnxNode& node) {
  Sequence sequence = as_sequence(node.item(0));
  sequence.erase(sequence.begin() + place(node, 1));
  return {sequence};
}

Value concat_from_sequence(const OnnxNode& node) {
  const Sequence& parts = as_sequence(node.item(0));
  if (parts.empty()) throw ModelError("the sequence is empty");
  const int rank = parts[0].rank();
  return node.flag("new_axis") ? stack(parts, node.axis(rank + 1)) : concat(parts, node.axis(rank));
}

Items split_to_sequence(const OnnxNode& node) {
  const Value x = node.input(0);
  const int axis = node.axis(x.rank(), 0);
  if (node.has_input(1) && node.input(1).rank() > 0) return {split(x, axis, node.read(node.input(1)).integers())};
  const int64_t size = bounded(node.read_integer(1, 1), "a part's extent", 1);
  node.unroll(x.extent(axis) / size);
  const bool keeps_axis = node.has_input(1) || node.flag("keepdims", true);
  Sequence parts;
  for (int64_t start = 0; start < x.extent(axis); start += size) {
    parts.push_back(keeps_axis ? slice(x, axis, start, std::min<Extent>(size, x.extent(axis) - start))
                               : pick(x, axis, start));
  }
  return {parts};
}

Value has_element(const OnnxNode& node) { return node.builder().scalar(DataType::Bool, node.has_input(0) ? 1.0 : 0.0); }

}  // namespace

OperatorTable sequence_operators() {
  return {
      {"ConcatFromSequence", concat_from_sequence, {1, "axis new_axis"}},
      {"Optional", [](const OnnxNode& node) { return Items{node.has_input(0) ? node.item(0) : Item()}; }, {1, "type"}},
      {"OptionalGetElement", [](const OnnxNode& node) { return Items{node.item(0)}; }, {1}},
      {"OptionalHasElement", has_element, {1}},
      {"SequenceAt", sequence_at, {2}},
      {"SequenceConstruct", [](const OnnxNode& node) { return Items{node.inputs()}; }, {kVariadic}},
      {"SequenceEmpty", [](const OnnxNode&) { return Items{Sequence{}}; }, {0, "dtype:type"}},
      {"SequenceErase", sequence_erase, {2}},
      {"SequenceInsert", sequence_insert, {3}},
      {"SequenceLength", sequence_length, {1}},
      {"SplitToSequence", split_to_sequence, {2, "axis keepdims"}},
  };
}

}  // namespace infer
