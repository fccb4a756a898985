#include "gpu_backend/tiles/machine/schedule.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>

namespace infer {
namespace {

/// Finds the run of a layer's tiles that covers all those which write a part of its result.
class Writers {
 public:
  Writers(const ScheduledLayer& layer, uint32_t first_flag) : first_flag_(first_flag) {
    if (layer.set->tiles.empty()) return;
    for (const std::optional<Range>& footprint : layer.set->footprints.at(layer.result)) {
      const Range written = footprint.value();
      highest_so_far_.push_back(std::max(written.high, highest_so_far_.empty() ? 0 : highest_so_far_.back()));
      lowest_from_here_.push_back(written.low);
    }
    for (size_t which = lowest_from_here_.size(); which-- > 1;) {
      lowest_from_here_[which - 1] = std::min(lowest_from_here_[which - 1], lowest_from_here_[which]);
    }
  }

  /// Widens a tile's run of flags by those who write `read`.
  void add(const Range& read, uint32_t& first_flag, uint32_t& count) const {
    uint32_t first = first_flag_ + (std::ranges::lower_bound(highest_so_far_, read.low) - highest_so_far_.begin());
    uint32_t end = first_flag_ + (std::ranges::upper_bound(lowest_from_here_, read.high) - lowest_from_here_.begin());
    if (end <= first) return;
    if (count != 0) std::tie(first, end) = std::pair(std::min(first, first_flag), std::max(end, first_flag + count));
    first_flag = first;
    count = end - first;
  }

 private:
  uint32_t first_flag_;
  std::vector<int64_t> highest_so_far_;
  std::vector<int64_t> lowest_from_here_;
};

/// How many layers must be complete before any of a layer's tiles starts.
int layers_to_settle(std::span<const ScheduledLayer> layers, std::span<const ValueId> hosts, int layer) {
  const auto& [result, set, is_output] = layers[layer];
  const std::map<ValueId, std::vector<std::optional<Range>>>& footprints = set->footprints;
  const auto is_read = [&](ValueId written) {
    return std::ranges::any_of(footprints, [&](const auto& entry) { return hosts[entry.first] == hosts[written]; });
  };
  int settled = std::max(layer + 1 - kLayersInFlight, 0);
  for (int earlier = layer - 1; earlier >= settled; --earlier) {
    if (layers[earlier].set->ends_together && is_read(layers[earlier].result)) return earlier + 1;
  }
  // What takes over no memory waits only for what it reads, so a run of small outputs is no chain.
  if (!is_output || set->workspace_bytes != 0) return settled;
  while (settled > 0 && !is_read(layers[settled - 1].result)) --settled;
  return settled;
}

/// A warp polls 32 flags at a time, so a wait for many more, and for all of a layer, is quicker on that layer's
/// counter.
void wait_for_whole_layers(records::Tile& tile, std::span<const ScheduledLayer> nearest, int first_layer) {
  constexpr size_t kFlagsAtOnce = 32;
  for (int run = 0; run < std::ssize(nearest); ++run) {
    if (tile.wait_count[run] <= kFlagsAtOnce || tile.wait_count[run] != nearest[run].set->tiles.size()) continue;
    tile.settled_layers = first_layer + run + 1;
    std::fill_n(tile.wait_count, run + 1, 0);
  }
}

/// It is slow, so its group leaves the layer's tiles to the others meanwhile.
void add_rehearsal(std::vector<records::Tile>& list, records::Tile tile, int layer) {
  tile.layer = layer;
  tile.flag = list.size();
  tile.is_eager = 0;
  tile.runs_alone = 1;
  list.push_back(tile);
}

}  // namespace

std::vector<records::Tile> schedule(std::span<const ScheduledLayer> layers, std::span<const ValueId> hosts,
                                    int64_t groups) {
  std::vector<records::Tile> list;
  list.reserve(std::transform_reduce(layers.begin(), layers.end(), size_t{0}, std::plus(),
                                     [](const ScheduledLayer& layer) { return layer.set->tiles.size() + 1; }));
  std::vector<Writers> writers;
  for (int layer = 0; layer < std::ssize(layers); ++layer) {
    const auto& [result, set, is_output] = layers[layer];
    if (set->rehearsal) add_rehearsal(list, *set->rehearsal, layer);
    const size_t first = list.size();
    writers.emplace_back(layers[layer], first);
    // By the third wave the layers before are as good as done, and a group need learn that only once.
    const size_t early = std::min<size_t>(set->tiles.size(), 2 * groups);
    const int nearest = std::max(layer + 1 - kLayersInFlight, 0);
    const int settled = layers_to_settle(layers, hosts, layer);
    for (records::Tile tile : set->tiles) {
      tile.layer = layer;
      tile.flag = list.size();
      tile.settled_layers = tile.flag - first < early ? settled : layer;
      list.push_back(tile);
    }
    for (int producer = nearest; producer < layer; ++producer) {
      const int run = producer - nearest;
      for (const auto& [value, footprint] : set->footprints) {
        if (value == result || hosts[value] != hosts[layers[producer].result]) continue;
        for (size_t which = 0; which < std::min(early, footprint.size()); ++which) {
          records::Tile& tile = list[first + which];
          if (const auto& read = footprint[which])
            writers[producer].add(*read, tile.wait_first[run], tile.wait_count[run]);
        }
      }
    }
    for (records::Tile& tile : std::span(list).subspan(first))
      wait_for_whole_layers(tile, layers.subspan(nearest, layer - nearest), nearest);
  }
  return list;
}

}  // namespace infer
