#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

// Every sample walks down all the trees at once, a level at a time. A cursor is a branch's number, or the complement of
// a leaf's, which is negative.

namespace infer {
namespace {

using Integers = std::vector<int64_t>;

/// In the order of the attribute nodes_modes.
enum Comparison { kLessEqual, kLess, kGreaterEqual, kGreater, kEqual, kNotEqual, kMember };

Value table(const OnnxNode& node, const Integers& entries) {
  return node.builder().constant(Tensor::of_integers({std::ssize(entries)}, entries));
}

/// Each branch's child on one side, as a cursor.
Integers children(const OnnxNode& node, const std::string& side) {
  Integers cursors = node.integers("nodes_" + side + "nodeids");
  const Integers is_leaf = node.integers("nodes_" + side + "leafs");
  for (size_t branch = 0; int64_t& cursor : cursors) cursor = is_leaf.at(branch++) != 0 ? ~cursor : cursor;
  return cursors;
}

/// [branches, most members], filled up with NaN, which equals nothing.
Value member_table(const OnnxNode& node, DataType type) {
  const std::vector<double> listed = node.tensor("membership_values").doubles();
  std::vector<std::span<const double>> sets;
  size_t width = 0;
  for (auto next = listed.begin(); const int64_t mode : node.tensor("nodes_modes").integers()) {
    const auto end = mode == kMember ? std::find_if(next, listed.end(), [](double x) { return std::isnan(x); }) : next;
    width = std::max(width, sets.emplace_back(next, end).size());
    if (mode == kMember) next = end == listed.end() ? end : end + 1;
  }
  return node.builder().constant(
      Tensor::generate(type, {std::ssize(sets), static_cast<int64_t>(width)}, [&](int64_t at) {
        return at % width < sets[at / width].size() ? sets[at / width][at % width]
                                                    : std::numeric_limits<double>::quiet_NaN();
      }));
}

/// Whether each sample takes the true side of its branch.
Value passes(const OnnxNode& node, Value branches) {
  const auto of_branch = [&](Value entries) { return take(entries, 0, branches); };
  const Value x = take_along(node.input(0, 2), 1, of_branch(table(node, node.integers("nodes_featureids"))));
  const Value split = of_branch(node.builder().constant(node.tensor("nodes_splits").converted(x.type())));
  const Value mode = of_branch(node.builder().constant(node.tensor("nodes_modes")));
  const auto is = [&](Comparison comparison) { return equal(mode, static_cast<int>(comparison)); };
  Value result = (less(x, split) & (is(kLessEqual) | is(kLess))) |
                 (less(split, x) & (is(kGreaterEqual) | is(kGreater))) |
                 where(equal(x, split), is(kLessEqual) | is(kGreaterEqual) | is(kEqual), is(kNotEqual));
  if (node.has("membership_values")) {
    result = result |
             reduce(Function::Maximum, equal(append_axes(x, 1), of_branch(member_table(node, x.type()))), {2}, false);
  }
  if (!node.has("nodes_missing_value_tracks_true")) return result;
  return result | (is_nan(x) & less(0, of_branch(table(node, node.integers("nodes_missing_value_tracks_true")))));
}

/// [samples, trees]: the leaf that each sample reaches.
Value leaves(const OnnxNode& node) {
  const Integers roots = node.integers("tree_roots");
  const Integers if_true = children(node, "true");
  const Integers if_false = children(node, "false");
  Value cursors = broadcast(table(node, roots), {node.input(0, 2).extent(0), std::ssize(roots)});
  std::set<int64_t> level(roots.begin(), roots.end());
  for (size_t depth = 0; !level.empty(); ++depth) {
    if (depth == if_true.size()) throw ModelError("a tree has a cycle");
    node.unroll(1);
    const Value branches = maximum(cursors, 0);
    const Value next = where(passes(node, branches), take(table(node, if_true), 0, branches),
                             take(table(node, if_false), 0, branches));
    cursors = where(less(cursors, 0), cursors, next);
    for (const int64_t branch : std::exchange(level, {})) level.insert({if_true.at(branch), if_false.at(branch)});
    level.erase(level.begin(), level.lower_bound(0));
  }
  return ~cursors;
}

Value aggregated(const OnnxNode& node) {
  enum Aggregate { kAverage, kSum, kMinimum, kMaximum };
  const Value reached = append_axes(leaves(node), 1);
  const Value weights =
      take(node.builder().constant(node.tensor("leaf_weights").converted(node.input(0).type())), 0, reached);
  const Value targets = positions(node.builder(), {node.count("n_targets")}, 0);
  const Value counts = equal(take(table(node, node.integers("leaf_targetids")), 0, reached), targets);
  const int64_t aggregate = node.integer("aggregate_function", kSum);
  const Function function =
      std::array{Function::Add, Function::Add, Function::Minimum, Function::Maximum}.at(aggregate);
  const Value folded =
      reduce(function, where(counts, weights, to_double(identity_of({function}, weights.type()))), {1}, false);
  return where(reduce(Function::Maximum, counts, {1}, false),
               aggregate == kAverage ? folded / reached.extent(1) : folded, 0);
}

Value tree_ensemble(const OnnxNode& node) {
  enum Transform { kNone, kSoftmax, kLogistic };
  const Value scores = aggregated(node);
  switch (const int64_t transform = node.integer("post_transform", kNone)) {
    case kNone: return scores;
    case kSoftmax: return softmax(scores, {1});
    case kLogistic: return sigmoid(scores);
    default: throw ModelError("post_transform {} is not supported", transform);
  }
}

}  // namespace

OperatorTable tree_operators() {
  return {{"ai.onnx.ml.TreeEnsemble",
           tree_ensemble,
           {1,
            "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
            "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes "
            "nodes_splits nodes_trueleafs nodes_truenodeids post_transform=0|1|2 tree_roots"},
           Arithmetic::Widened}};
}

}  // namespace infer
