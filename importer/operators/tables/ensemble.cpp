// A Forest asks only whether an unsigned key lies in a range. So floats become keys of the same order, with NaN as the
// greatest. Ranges wrap around, which lets NaN join either end, and every kind of test is one range or a few in a row.

#include "importer/operators/tables/ensemble.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "importer/operators/notation.hpp"

namespace infer {
namespace {

using Link = Ensemble::Link;

template <class Real, class Key>
struct KeyOrder {
  static constexpr DataType kType = sizeof(Key) == 4 ? DataType::U32 : DataType::U64;
  static constexpr Key kMissing = std::numeric_limits<Key>::max();
  static constexpr Key kZero = kMissing / 2 + 1;

  /// From `first` up to and including `last`.
  struct Range {
    Key first;
    Key last;
  };
  /// No number has this key.
  static constexpr Range kNothing{0, 0};

  static Value keys_of(Value x) {
    const Value bits = bit_cast(x, kType);
    const Value magnitude = bits & (kZero - 1);
    return where(less(std::bit_cast<Key>(std::numeric_limits<Real>::infinity()), magnitude), kMissing,
                 where(equal(bits, magnitude), kZero + magnitude, kZero - magnitude));
  }

  static Key nearest_key(double number) {
    const Key magnitude = std::bit_cast<Key>(static_cast<Real>(std::fabs(number)));
    return number < 0 ? kZero - magnitude : kZero + magnitude;
  }
  // A threshold may be a double that lies between two floats.
  static Key key_up_to(double number) { return nearest_key(number) - (static_cast<Real>(number) > number ? 1 : 0); }
  static Key key_from(double number) { return nearest_key(number) + (static_cast<Real>(number) < number ? 1 : 0); }

  /// The keys for which a branch is true.
  static std::vector<Range> ranges_of(const Ensemble::Branch& branch) {
    using enum Ensemble::Branch::Test;
    const double threshold = branch.threshold;
    const auto is_exact = [](double number) { return static_cast<Real>(number) == number; };
    if (branch.test == NotEqual) {
      const Key key = is_exact(threshold) ? nearest_key(threshold) : kNothing.first;
      return {{key + 1, key - 1}};
    }
    if (!std::isnan(threshold)) {
      const Key bottom = branch.is_true_if_missing ? kMissing : 0;
      const Key top = branch.is_true_if_missing ? kMissing : kMissing - 1;
      if (branch.test == LessEqual) return {{bottom, key_up_to(threshold)}};
      if (branch.test == Less) return {{bottom, key_from(threshold) - 1}};
      if (branch.test == GreaterEqual) return {{key_from(threshold), top}};
      if (branch.test == Greater) return {{key_up_to(threshold) + 1, top}};
    }
    std::vector<Range> ranges;
    for (const double member : branch.test == Member ? std::span(branch.members) : std::span(&threshold, 1)) {
      if (is_exact(member)) ranges.push_back({nearest_key(member), nearest_key(member)});
    }
    if (branch.is_true_if_missing) ranges.push_back({kMissing, kMissing});
    if (ranges.empty()) ranges.push_back(kNothing);
    return ranges;
  }
};

/// What lies below a link.
struct Subtree {
  static constexpr int64_t kNone = -1;
  static constexpr int64_t kSeveral = -2;

  int64_t depth = 0;       ///< In tests of one range.
  int64_t target = kNone;  ///< That its leaves vote for.

  void include(int64_t other) {
    target = other == kNone || other == target ? target : target == kNone ? other : kSeveral;
  }
};

/// Lays an ensemble out as a Forest's records: the roots, and then the two outcomes of each test side by side.
template <class Real, class Key>
class ForestWriter {
 public:
  using Order = KeyOrder<Real, Key>;

  explicit ForestWriter(const Ensemble& ensemble) : ensemble_(ensemble), of_leaves_(ensemble.leaves) {
    for (const Ensemble::Branch& branch : ensemble.branches) {
      first_tests_.push_back(std::ssize(tests_));
      for (const auto& range : Order::ranges_of(branch)) tests_.push_back({&branch, range});
    }
    first_tests_.push_back(std::ssize(tests_));
    for (const Ensemble::Vote& vote : ensemble.votes) of_leaves_[vote.leaf].include(vote.target);
    survey();
  }

  Value write(Value x, Function fold) const {
    const std::vector<std::vector<Link>> groups = grouped_roots();
    Forest forest{.function = fold, .trees = 1};
    for (const std::vector<Link>& roots : groups) forest.trees = std::max<int64_t>(forest.trees, std::ssize(roots));
    for (const Link root : ensemble_.roots) forest.depth = std::max(forest.depth, below(root).depth);

    const Value records = x.builder().constant(records_of(groups, forest.trees));
    const Value leaves = x.builder().constant(leaves_of(ensemble_.targets / std::ssize(groups), fold, x.type()));
    return merge_axes(walk_forest(Order::keys_of(x), records, leaves, std::ssize(groups), forest), 1, 3);
  }

 private:
  struct Test {
    const Ensemble::Branch* branch;
    typename Order::Range range;
  };

  const Subtree& below(Link link) const { return link < 0 ? of_leaves_[~link] : of_branches_[link]; }

  /// Visits each branch after its children, without recursion, since a tree may be one long chain.
  void survey() {
    enum class State { New, Open, Done };
    std::vector<State> states(ensemble_.branches.size());
    of_branches_.resize(states.size());
    for (std::vector<Link> waiting = ensemble_.roots; !waiting.empty();) {
      const Link link = waiting.back();
      if (link < 0 || states[link] == State::Done) {
        waiting.pop_back();
        continue;
      }
      const bool is_return = states[link] == State::Open;
      states[link] = is_return ? State::Done : State::Open;
      for (const Link child : {ensemble_.branches[link].if_true, ensemble_.branches[link].if_false}) {
        if (is_return) {
          Subtree& subtree = of_branches_[link];
          subtree.depth = std::max(subtree.depth, below(child).depth + first_tests_[link + 1] - first_tests_[link]);
          subtree.include(below(child).target);
        } else if (child >= 0 && states[child] == State::Open) {
          throw ModelError("a tree has a cycle");
        } else {
          waiting.push_back(child);
        }
      }
    }
  }

  /// A group for each target, if every tree votes for just one, as boosted trees do. Else one group for all.
  std::vector<std::vector<Link>> grouped_roots() const {
    std::vector<std::vector<Link>> groups(ensemble_.targets);
    for (const Link root : ensemble_.roots) {
      const int64_t target = below(root).target;
      if (target == Subtree::kSeveral) return {ensemble_.roots};
      if (target != Subtree::kNone) groups[target].push_back(root);
    }
    return groups;
  }

  Tensor records_of(const std::vector<std::vector<Link>>& groups, int64_t trees) const {
    const int64_t root_count = std::ssize(groups) * trees;
    std::vector<std::array<Key, 4>> records;
    records.reserve(table_size(root_count + 2 * std::ssize(tests_), 4) / 4);
    const auto add_test = [&](int64_t test) {
      const auto [first, last] = tests_[test].range;
      records.push_back({static_cast<Key>(tests_[test].branch->column), first, last - first,
                         static_cast<Key>(root_count + 2 * test)});
    };
    const auto add = [&](Link link) {
      if (link >= 0) return add_test(first_tests_[link]);
      records.push_back({0, static_cast<Key>(~link), Order::kMissing, static_cast<Key>(records.size())});
    };
    // Short groups are filled up with one more leaf, which has no votes.
    for (const std::vector<Link>& roots : groups) {
      for (int64_t tree = 0; tree < trees; ++tree) add(tree < std::ssize(roots) ? roots[tree] : ~ensemble_.leaves);
    }
    for (int64_t test = 0; test < std::ssize(tests_); ++test) {
      const Ensemble::Branch* branch = tests_[test].branch;
      add(branch->if_true);
      if (test + 1 < std::ssize(tests_) && tests_[test + 1].branch == branch) {
        add_test(test + 1);
      } else {
        add(branch->if_false);
      }
    }
    const auto bytes = std::as_bytes(std::span(records));
    return Tensor::from_bytes(Order::kType, {std::ssize(records), 4}, {bytes.begin(), bytes.end()});
  }

  Tensor leaves_of(int64_t width, Function fold, DataType type) const {
    std::vector<double> weights(table_size(ensemble_.leaves + 1, width), to_double(identity_of({fold}, type)));
    for (const auto& [leaf, target, weight] : ensemble_.votes) {
      double& total = weights[leaf * width + target % width];
      total = to_double(apply(fold, type, std::array<Scalar, 2>{total, weight}));
    }
    return Tensor::generate(type, {ensemble_.leaves + 1, width}, [&](int64_t at) { return weights[at]; });
  }

  static int64_t table_size(int64_t rows, int64_t width) {
    constexpr int64_t kMostEntries = int64_t{1} << 29;
    if (rows > kMostEntries / width) throw ModelError("its trees need a table of more than {} entries", kMostEntries);
    return rows * width;
  }

  const Ensemble& ensemble_;
  std::vector<Test> tests_;
  std::vector<int64_t> first_tests_;  ///< Of each branch, and then the number of tests.
  std::vector<Subtree> of_leaves_;
  std::vector<Subtree> of_branches_;
};

void require_sound(const Ensemble& ensemble, int64_t columns) {
  constexpr int64_t kMostTargets = 1 << 20;
  const auto require_within = [](int64_t number, int64_t count, std::string_view what) {
    if (number < 0 || number >= count) throw ModelError("a tree names {} {}, but there are {}", what, number, count);
  };
  const auto require_link = [&](Link link) {
    link < 0 ? require_within(~link, ensemble.leaves, "leaf")
             : require_within(link, std::ssize(ensemble.branches), "node");
  };
  if (ensemble.targets < 1 || ensemble.targets > kMostTargets)
    throw ModelError("it cannot have {} targets", ensemble.targets);
  require_within(0, columns, "column");
  std::ranges::for_each(ensemble.roots, require_link);
  for (const Ensemble::Branch& branch : ensemble.branches) {
    require_within(branch.column, columns, "column");
    require_link(branch.if_true);
    require_link(branch.if_false);
  }
  for (const Ensemble::Vote& vote : ensemble.votes) require_within(vote.target, ensemble.targets, "target");
}

}  // namespace

Value votes_for(Value x, const Ensemble& ensemble, Function fold) {
  require_sound(ensemble, x.extent(1));
  const Value totals = x.type() == DataType::F64 ? ForestWriter<double, uint64_t>(ensemble).write(x, fold)
                                                 : ForestWriter<float, uint32_t>(ensemble).write(x, fold);
  return fold == Function::Add ? totals : where(equal(totals, to_double(identity_of({fold}, x.type()))), 0, totals);
}

}  // namespace infer
