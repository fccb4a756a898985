#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"
#include "importer/operators/tables/ensemble.hpp"
#include "importer/operators/tables/scores.hpp"

namespace infer {
namespace {

using BranchTest = Ensemble::Branch::Test;

/// A list of integers with an entry for each of `count` nodes or votes.
std::vector<int64_t> entries_of(const OnnxNode& node, const std::string& name, size_t count) {
  std::vector<int64_t> list = node.integers(name);
  if (list.size() != count) throw ModelError("{} needs {} entries, but has {}", name, count, list.size());
  return list;
}

std::vector<double> numbers_in(const OnnxNode& node, const std::string& stem) {
  const std::optional<Tensor> list = node.optional_list(stem);
  return list ? list->doubles() : std::vector<double>{};
}

std::vector<int64_t> missing_tracks(const OnnxNode& node, size_t count) {
  std::vector<int64_t> flags = node.integers("nodes_missing_value_tracks_true");
  flags.resize(count);
  return flags;
}

/// TreeEnsemble lists branches and leaves apart, and links them by their places.
Ensemble indexed_ensemble(const OnnxNode& node) {
  const std::vector<int64_t> modes = node.tensor("nodes_modes").integers();
  const auto links = [&](const std::string& side) {
    std::vector<int64_t> places = entries_of(node, "nodes_" + side + "nodeids", modes.size());
    for (size_t at = 0; const int64_t is_leaf : entries_of(node, "nodes_" + side + "leafs", modes.size())) {
      if (bounded(places[at], "a node's number", 0); is_leaf != 0) places[at] = ~places[at];
      ++at;
    }
    return places;
  };
  const std::vector<int64_t> if_true = links("true");
  const std::vector<int64_t> if_false = links("false");
  const std::vector<int64_t> columns = entries_of(node, "nodes_featureids", modes.size());
  const std::vector<int64_t> tracks = missing_tracks(node, modes.size());
  const std::vector<double> splits = numbers_in(node, "nodes_splits");
  const std::vector<double> members = numbers_in(node, "membership_values");
  const std::vector<double> weights = numbers_in(node, "leaf_weights");

  Ensemble ensemble{
      .roots = node.integers("tree_roots"), .leaves = std::ssize(weights), .targets = node.count("n_targets")};
  auto next = members.begin();
  for (size_t at = 0; at < modes.size(); ++at) {
    if (modes[at] < 0 || modes[at] > static_cast<int>(BranchTest::Member))
      throw ModelError("nodes_modes cannot hold {}", modes[at]);
    const auto test = static_cast<BranchTest>(modes[at]);
    // A NaN ends each set.
    const auto end =
        test == BranchTest::Member ? std::find_if(next, members.end(), [](double x) { return std::isnan(x); }) : next;
    ensemble.branches.push_back(
        {columns[at], test, splits.at(at), {next, end}, tracks[at] != 0, if_true[at], if_false[at]});
    if (test == BranchTest::Member) next = end == members.end() ? end : end + 1;
  }
  for (int64_t leaf = 0; const int64_t target : entries_of(node, "leaf_targetids", weights.size())) {
    ensemble.votes.push_back({leaf, target, weights[leaf]});
    ++leaf;
  }
  return ensemble;
}

BranchTest test_named(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                   "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw ModelError("nodes_modes cannot hold \"{}\"", name);
  return static_cast<BranchTest>(found - kNames.begin());
}

/// The older operators have one list of nodes, each named by its tree and a number. `votes` starts their votes' names.
Ensemble named_ensemble(const OnnxNode& node, const std::string& votes, int64_t targets) {
  const std::vector<std::string> modes = node.texts("nodes_modes");
  const std::vector<int64_t> trees = entries_of(node, "nodes_treeids", modes.size());
  const std::vector<int64_t> numbers = entries_of(node, "nodes_nodeids", modes.size());
  Ensemble ensemble{.targets = targets};
  std::map<std::pair<int64_t, int64_t>, Ensemble::Link> links;
  std::set<int64_t> started;
  for (size_t at = 0; at < modes.size(); ++at) {
    const Ensemble::Link link = modes[at] == "LEAF" ? ~ensemble.leaves++ : static_cast<int64_t>(at) - ensemble.leaves;
    if (!links.emplace(std::pair(trees[at], numbers[at]), link).second)
      throw ModelError("tree {} has two nodes {}", trees[at], numbers[at]);
    if (started.insert(trees[at]).second) ensemble.roots.push_back(link);
  }
  const auto link_to = [&](int64_t tree, int64_t number) {
    const auto found = links.find({tree, number});
    if (found == links.end()) throw ModelError("tree {} has no node {}", tree, number);
    return found->second;
  };

  const std::vector<int64_t> if_true = entries_of(node, "nodes_truenodeids", modes.size());
  const std::vector<int64_t> if_false = entries_of(node, "nodes_falsenodeids", modes.size());
  const std::vector<int64_t> columns = entries_of(node, "nodes_featureids", modes.size());
  const std::vector<int64_t> tracks = missing_tracks(node, modes.size());
  const std::vector<double> thresholds = numbers_in(node, "nodes_values");
  for (size_t at = 0; at < modes.size(); ++at) {
    if (modes[at] == "LEAF") continue;
    ensemble.branches.push_back({columns[at],
                                 test_named(modes[at]),
                                 thresholds.at(at),
                                 {},
                                 tracks[at] != 0,
                                 link_to(trees[at], if_true[at]),
                                 link_to(trees[at], if_false[at])});
  }

  const std::vector<double> weights = numbers_in(node, votes + "_weights");
  const std::vector<int64_t> voting_trees = entries_of(node, votes + "_treeids", weights.size());
  const std::vector<int64_t> voters = entries_of(node, votes + "_nodeids", weights.size());
  const std::vector<int64_t> chosen = entries_of(node, votes + "_ids", weights.size());
  for (size_t at = 0; at < weights.size(); ++at) {
    // Old converters gave votes to branches too, which never count.
    if (const Ensemble::Link link = link_to(voting_trees[at], voters[at]); link < 0)
      ensemble.votes.push_back({~link, chosen[at], weights[at]});
  }
  return ensemble;
}

Value aggregated(const OnnxNode& node, const Ensemble& ensemble, std::string_view aggregate) {
  const Function fold = aggregate == "MIN" ? Function::Minimum : aggregate == "MAX" ? Function::Maximum : Function::Add;
  const Value totals = votes_for(feature_rows(node, true), ensemble, fold);
  return aggregate == "AVERAGE" ? totals / ensemble.roots.size() : totals;
}

Value with_base_values(Value scores, const std::vector<double>& bases) {
  return bases.empty() ? scores : scores + vector_of(scores.builder(), scores.type(), bases);
}

Value tree_ensemble(const OnnxNode& node) {
  constexpr std::array kAggregates{"AVERAGE", "SUM", "MIN", "MAX"};
  constexpr std::array kTransforms{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  const Value scores = aggregated(node, indexed_ensemble(node), kAggregates.at(node.integer("aggregate_function", 1)));
  return transformed(scores, kTransforms.at(node.integer("post_transform", 0)));
}

Value tree_regressor(const OnnxNode& node) {
  const Ensemble ensemble = named_ensemble(node, "target", node.count("n_targets", 1));
  const Value scores =
      with_base_values(aggregated(node, ensemble, node.choice("aggregate_function")), numbers_in(node, "base_values"));
  return cast(transformed(scores, node.choice("post_transform")), DataType::F32);
}

Items tree_classifier(const OnnxNode& node) {
  Ensemble ensemble = named_ensemble(node, "class", node.list("classlabels").size());
  std::vector<double> bases = numbers_in(node, "base_values");
  const auto differ = [](const Ensemble::Vote& one, const Ensemble::Vote& other) { return one.target != other.target; };
  if (ensemble.targets != 2 || std::ranges::adjacent_find(ensemble.votes, differ) != ensemble.votes.end())
    return classified(node, with_base_values(aggregated(node, ensemble, "SUM"), bases));

  // Of two classes, converters score only the second, whichever of them they name.
  ensemble.targets = 1;
  for (Ensemble::Vote& vote : ensemble.votes) vote.target = 0;
  if (!bases.empty()) bases = {bases.back()};
  const std::string_view transform = node.choice("post_transform");
  const bool is_probability =
      transform == "PROBIT" ||
      (transform == "NONE" && std::ranges::none_of(ensemble.votes, [](const auto& vote) { return vote.weight < 0; }));
  return classified(node, for_both_classes(with_base_values(aggregated(node, ensemble, "SUM"), bases), is_probability));
}

constexpr std::string_view kNamedNodeAttributes =
    "base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates nodes_hitrates_as_tensor "
    "nodes_missing_value_tracks_true nodes_modes nodes_nodeids nodes_treeids nodes_truenodeids nodes_values "
    "nodes_values_as_tensor post_transform=NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT";

}  // namespace

OperatorTable tree_operators() {
  return {
      {"ai.onnx.ml.TreeEnsemble",
       tree_ensemble,
       {1,
        "aggregate_function=1|0|2|3 leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
        "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits "
        "nodes_trueleafs nodes_truenodeids post_transform=0|1|2|3|4 tree_roots"},
       Arithmetic::Widened},
      {"ai.onnx.ml.TreeEnsembleClassifier",
       tree_classifier,
       {1,
        "class_ids class_nodeids class_treeids class_weights class_weights_as_tensor classlabels_int64s "
        "classlabels_strings",
        kNamedNodeAttributes}},
      {"ai.onnx.ml.TreeEnsembleRegressor",
       tree_regressor,
       {1,
        "aggregate_function=SUM|AVERAGE|MIN|MAX n_targets target_ids target_nodeids target_treeids target_weights "
        "target_weights_as_tensor",
        kNamedNodeAttributes}},
  };
}

}  // namespace infer
