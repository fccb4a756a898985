// Fusion only decides which values are stored. Products and reductions first grow forwards over the maps that follow
// them. Then, from the outputs backwards, each other value joins its readers where that repeats no work.

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "graph/analysis/view_growth.hpp"
#include "passes/passes.hpp"

namespace infer {
namespace {

/// Bounds a region's source, and keeps its kernel's arguments within the 1,024 bytes that OpenCL promises.
constexpr size_t kMostOperands = 60;

bool is_free_to_repeat(const Node& node) { return node.is<View>() || node.is<Iota>() || node.is_literal(); }

/// Whether a Concat puts several results for each row side by side, where the row was.
bool joins_totals(const Graph& graph, const Node& concat, const Node& reduction) {
  return std::ranges::count(reduction.as<Reduce>()->axes, concat.as<Concat>()->axis) != 0 &&
         std::ranges::all_of(concat.inputs,
                             [&](ValueId part) { return surely_same_shape(graph[part].shape, reduction.shape); });
}

/// Stores the values that no kernel can compute on the way.
void store_required(Graph& graph) {
  for (Node& node : graph.nodes) {
    node.is_stored = node.is<Input>() || node.is<Reorder>() || (node.is<Constant>() && !node.is_literal());
  }
  for (const Node& node : graph.nodes) {
    // Every step reads the weights again.
    if (node.is<Recurrence>()) graph[node.inputs[1]].is_stored = !graph[node.inputs[1]].is_literal();
  }
  for (const Port& output : graph.outputs) graph[output.value].is_stored = true;
}

class Fuser {
 public:
  explicit Fuser(Graph& graph)
      : graph_(graph),
        uses_(graph),
        homes_(graph.size()),
        operands_(graph.size()),
        is_grown_(graph.size()),
        growths_(graph.size(), 1) {}

  void run(const Target& target) {
    for (ValueId value = 0; value < graph_.size(); ++value) {
      const std::optional<Attention> attention = match_attention(graph_, value);
      if (attention && is_private(*attention) && target.fuses(graph_, *attention))
        make_region(attention->members, value);
    }
    for (const ValueId sum : sums_deepest_first()) {
      if (is_grown_[sum]) continue;
      if (const auto norm = image_norm_from(graph_, uses_, sum); norm && target.fuses_norm(graph_, *norm)) {
        grow_norm(*norm);
      } else if (graph_[sum].is<Reduce>()) {
        grow_rows(sum);
      } else {
        // A few rows are over so soon that waiting for a product beside them would double their time.
        const bool is_brief = target.recomputes_operands(graph_, sum);
        grow(sum, [&](ValueId reader) {
          const Node& node = graph_[reader];
          return node.is<Map>() && node.shape == graph_[sum].shape && !(is_brief && joins_sibling(node, sum));
        });
      }
    }
    for (ValueId value = graph_.size(); value-- > 0;) {
      if (!is_grown_[value]) place(value);
      pass_growth_on(value);
    }
  }

 private:
  /// Where a value that is not stored is computed.
  struct Home {
    ValueId root;
    /// The nearest node after it that moves elements. Readers with one frame ask for the same positions.
    ValueId frame;

    bool operator==(const Home&) const = default;
  };

  /// The products and reductions, by the number of products that lead up to them. Where two branches meet, the longer
  /// one then takes the addition, and the shorter one is done in its shadow.
  std::vector<ValueId> sums_deepest_first() const {
    const std::vector<int> depths = product_depths(graph_);
    std::vector<ValueId> sums;
    for (ValueId value = 0; value < graph_.size(); ++value) {
      if (graph_[value].is_product() || graph_[value].is<Reduce>()) sums.push_back(value);
    }
    std::ranges::stable_sort(sums, std::greater{}, [&](ValueId sum) { return depths[sum]; });
    return sums;
  }

  /// Whether a node reads another product of the same left operand, through maps.
  bool joins_sibling(const Node& node, ValueId product) const {
    return std::ranges::any_of(node.inputs, [&](ValueId input) {
      while (graph_[input].is<Map>()) input = graph_[input].inputs[0];
      return input != product && graph_[input].is_product() && graph_[input].inputs[0] == graph_[product].inputs[0];
    });
  }

  /// Reductions over the same rows share a region, so softmax and norms are one kernel however they were written.
  void grow_rows(ValueId first) {
    const Node& reduction = graph_[first];
    const Extents& rows = graph_[reduction.inputs[0]].shape;
    const bool keeps_axes = reduction.as<Reduce>()->keep_axes;
    grow(first, [&](ValueId reader) {
      const Node& node = graph_[reader];
      if (node.is<Concat>()) return keeps_axes && joins_totals(graph_, node, reduction);
      if (node.is<Map>()) return node.shape == reduction.shape || (keeps_axes && node.shape == rows);
      return node.is<Reduce>() && keeps_axes && node.shape == reduction.shape && graph_[node.inputs[0]].shape == rows &&
             node.as<Reduce>()->axes == reduction.as<Reduce>()->axes;
    });
  }

  void grow_norm(const ImageNorm& norm) {
    grow(norm.sum, [&](ValueId reader) {
      return std::ranges::binary_search(norm.members, reader) ||
             (graph_[reader].is<Map>() && graph_[reader].shape == graph_[norm.result].shape);
    });
  }

  /// Makes a region of `first` and the longest run of admitted readers that only its last node leaves.
  void grow(ValueId first, const std::function<bool(ValueId)>& admits) {
    std::vector<ValueId> members{first};
    std::set<ValueId> waiting;
    size_t closed = 0;
    for (size_t operands = 0;;) {
      const ValueId last = members.back();
      if (waiting.empty()) closed = members.size();
      waiting.insert(uses_.readers(last).begin(), uses_.readers(last).end());
      if (graph_[last].is_stored || graph_[last].is<Concat>() || waiting.empty()) break;

      const ValueId next = waiting.extract(waiting.begin()).value();
      operands += graph_[next].inputs.size();
      if (is_grown_[next] || !admits(next) || graph_[next].is_constant != graph_[first].is_constant ||
          operands > kMostOperands * 3 / 4) {
        break;
      }
      members.push_back(next);
    }
    members.resize(closed);
    if (!graph_[members.back()].is_stored) members.resize(before_dequantization(members));
    make_region(members, members.back());
  }

  /// Bytes are cheaper to store than what they stand for, so their reader dequantizes them.
  size_t before_dequantization(const std::vector<ValueId>& members) const {
    size_t count = members.size();
    for (const Function step : {Function::Multiply, Function::Subtract, Function::Cast}) {
      const Node& last = graph_[members[count - 1]];
      const bool is_step = last.is(step) && (step == Function::Cast || graph_[last.inputs[1]].is_constant);
      if (is_step && last.inputs[0] == members[count - 2] && uses_.is_single(last.inputs[0])) --count;
    }
    return is_byte(graph_[members[count - 1]].type) ? count : members.size();
  }

  /// Whether only its result is needed elsewhere.
  bool is_private(const Attention& attention) const {
    const auto is_member = [&](ValueId value) { return std::ranges::count(attention.members, value) != 0; };
    return std::ranges::all_of(attention.members, [&](ValueId member) {
      return !is_grown_[member] &&
             (member == attention.result ||
              (!graph_[member].is_stored && std::ranges::all_of(uses_.readers(member), is_member)));
    });
  }

  void make_region(const std::vector<ValueId>& members, ValueId root) {
    graph_[root].is_stored = true;
    for (const ValueId member : members) {
      is_grown_[member] = true;
      settle(member, {root, root});
    }
  }

  void place(ValueId value) {
    Node& node = graph_[value];
    const std::optional<Home> home = sole_home(value);
    if (growths_[value] > kMostGrowth && !node.inputs.empty()) node.is_stored = true;
    if (!node.is_stored && is_free_to_repeat(node)) {
      if (home) settle(value, {home->root, value});
      return;
    }
    const bool is_pointwise = node.is<Map>() || node.is<Concat>() || node.is<Gather>();
    if (!node.is_stored && is_pointwise && home && node.is_constant == graph_[home->root].is_constant &&
        operands_[home->root] + node.inputs.size() <= kMostOperands) {
      return settle(value, {home->root, node.is<Map>() ? home->frame : value});
    }
    node.is_stored = true;
    settle(value, {value, value});
  }

  void pass_growth_on(ValueId value) {
    // Even a view that repeats nothing counts, so that their number is bounded too.
    constexpr int64_t kLeastStep = 8;
    const Node& node = graph_[value];
    int64_t growth = node.is_stored ? 1 : growths_[value];
    if (const View* view = node.as<View>()) growth = std::max(growth * growth_through(*view), growth + kLeastStep);
    for (const ValueId input : node.inputs) growths_[input] = std::max(growths_[input], growth);
  }

  void settle(ValueId value, Home home) {
    homes_[value] = home;
    operands_[home.root] += graph_[value].inputs.size();
  }

  /// The home of all the value's readers, if they have the same one and ask for each element at most once.
  std::optional<Home> sole_home(ValueId value) const {
    const std::vector<ValueId>& readers = uses_.readers(value);
    const bool agree = std::ranges::all_of(readers, [&](ValueId reader) {
      return homes_[reader] == homes_[readers[0]] && reads_once(graph_[reader], value);
    });
    return agree && !readers.empty() ? homes_[readers[0]] : std::nullopt;
  }

  bool reads_once(const Node& reader, ValueId value) const {
    if (reader.is<Reduce>() || reader.is<Concat>() || reader.is<Reorder>()) return true;
    // Padding makes a view a little larger. A window or a broadcast at least doubles it.
    if (reader.is<View>())
      return element_count(reader.shape).typical() < 2 * element_count(graph_[value].shape).typical();
    const bool follows_result = reader.is<Map>() || (reader.is<Gather>() && reader.inputs[0] != value);
    return follows_result && element_count(reader.shape).typical() <= element_count(graph_[value].shape).typical();
  }

  Graph& graph_;
  Uses uses_;
  std::vector<std::optional<Home>> homes_;  ///< Nothing for a view that is computed in many places.
  std::vector<size_t> operands_;            ///< For each root, a bound on the stored values that its region reads.
  std::vector<bool> is_grown_;
  std::vector<int64_t> growths_;  ///< Of the positions that are asked of each value, through the views after it.
};

}  // namespace

Graph fuse(Graph graph, const Target& target) {
  store_required(graph);
  Fuser(graph).run(target);
  return graph;
}

Graph store_all(Graph graph) {
  store_required(graph);
  for (Node& node : graph.nodes) {
    const bool continues_chain = node.is<View>() && graph[node.inputs[0]].is<View>();
    node.is_stored = node.is_stored || !is_free_to_repeat(node) || continues_chain;
  }
  return graph;
}

}  // namespace infer
