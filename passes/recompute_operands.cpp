// A step of a decoder is a chain of tiny layers, each of which takes microseconds only to hear from the one before.
// Where a kernel can compute its operands as it loads them, the chain gets shorter by doing that small work again.

#include <algorithm>
#include <ranges>
#include <set>

#include "graph/analysis/partners.hpp"
#include "graph/analysis/row_sums.hpp"
#include "passes/passes.hpp"

namespace infer {
namespace {

class Recomputer {
 public:
  Recomputer(Graph& graph, const Target& target)
      : graph_(graph), target_(target), uses_(graph), readers_(readers_among(regions_of(graph))) {}

  void run() {
    bool is_chain = false;
    for (const Region& region : regions_of(graph_)) {
      if (region.products.empty() || !target_.recomputes_operands(graph_, region.products.back())) continue;
      if (region.products.size() == 1) take_left(region.products[0]);
      if (region.products.size() == 2) take_into_attention(region.root);
      is_chain = is_chain || region.products.size() == 2;
    }
    if (is_chain)
      std::ranges::for_each(regions_of(graph_), std::bind_front(&Recomputer::join_small_maps, this), &Region::root);
  }

 private:
  /// A norm or a gate, which all the products that read it then compute.
  void take_left(ValueId product) {
    const ValueId left = stored_left(product);
    const auto takes_it = [&](ValueId root) {
      const Region reader = region_of(graph_, root);
      return reader.products.size() == 1 && target_.recomputes_operands(graph_, reader.products[0]) &&
             stored_left(reader.products[0]) == left;
    };
    if (!may_recompute(left) || !std::ranges::all_of(readers_[left], takes_it)) return;
    const Region own = region_of(graph_, left);
    // The epilogue has no sums, and so must not need them.
    const bool has_only_products = std::ranges::all_of(uses_.readers(left), [&](ValueId reader) {
      return graph_[reader].is_product() || (graph_[reader].is(Function::Cast) && uses_.is_single(reader));
    });
    if (own.reductions.empty() || (has_only_products && row_sums_in(graph_, left, own) == own.reductions)) unstore(own);
  }

  /// The cache with its new rows, and then the rotations of those. An output may compute such rows for itself.
  void take_into_attention(ValueId root) {
    constexpr int kLevels = 2;
    for (int level = 0; level < kLevels; ++level) {
      for (const ValueId input : region_of(graph_, root).inputs) {
        const auto is_cheap = [&](ValueId reader) {
          return reader == root ||
                 (uses_.is_output(reader) && (is_emitted(graph_[reader]) || graph_[reader].is<View>()) &&
                  region_of(graph_, reader).is_pointwise() &&
                  element_count(graph_[reader].shape).typical() <= element_count(graph_[input].shape).typical());
        };
        if (!may_recompute(input) || !std::ranges::all_of(readers_[input], is_cheap)) continue;
        if (const Region own = region_of(graph_, input); own.is_pointwise() && !awaits_epilogue(own)) unstore(own);
      }
    }
  }

  /// Whether it is a rotation of many rows, which the product before it will take.
  bool awaits_epilogue(const Region& region) const {
    return std::ranges::any_of(region.members, [&](ValueId member) {
      const std::optional<int64_t> distance = partner_distance(graph_[member]);
      if (!distance || !graph_[graph_[member].inputs[0]].is_stored) return false;
      const std::vector<ValueId> products = region_of(graph_, graph_[member].inputs[0]).products;
      return products.size() == 1 && target_.holds_partners(graph_, products[0], *distance);
    });
  }

  /// The positions and masks before a decoder's first layer.
  void join_small_maps(ValueId value) {
    constexpr int64_t kMostElements = 1 << 16;
    constexpr size_t kMostMembers = 16;
    const auto is_small = [&](ValueId root) {
      const Region region = region_of(graph_, root);
      return region.is_pointwise() && is_emitted(graph_[root]) && region.members.size() <= kMostMembers &&
             element_count(graph_[root].shape).typical() <= kMostElements;
    };
    if (may_recompute(value) && is_small(value) && std::ranges::all_of(readers_[value], is_small))
      unstore(region_of(graph_, value));
  }

  ValueId stored_left(ValueId product) const {
    ValueId value = graph_[product].inputs[0];
    while (!graph_[value].is_stored && graph_[value].is(Function::Cast)) value = graph_[value].inputs[0];
    return value;
  }

  static bool is_emitted(const Node& node) { return node.is<Map>() || node.is<Concat>() || node.is<Gather>(); }

  bool may_recompute(ValueId value) const {
    const Node& node = graph_[value];
    return is_emitted(node) && node.is_stored && !node.is_constant && !uses_.is_output(value) &&
           region_of(graph_, value).products.empty();
  }

  void unstore(const Region& region) {
    constexpr size_t kMostInputs = 40;
    const std::set<ValueId> readers = readers_[region.root];
    const auto has_room = [&](ValueId reader) {
      return region_of(graph_, reader).inputs.size() + region.inputs.size() <= kMostInputs;
    };
    if (!std::ranges::all_of(readers, has_room)) return;
    graph_[region.root].is_stored = false;
    for (const ValueId input : region.inputs) {
      readers_[input].erase(region.root);
      readers_[input].insert(readers.begin(), readers.end());
    }
  }

  Graph& graph_;
  const Target& target_;
  Uses uses_;
  RegionReaders readers_;
};

}  // namespace

Graph recompute_operands(Graph graph, const Target& target) {
  Recomputer(graph, target).run();
  return graph;
}

}  // namespace infer
