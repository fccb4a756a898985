#include "gpu_backend/hopper/machine/schedule.hpp"

#include <algorithm>

namespace infer {
namespace {

/// Finds the run of a layer's tiles that covers all those which write a part of its result.
class Writers {
 public:
  Writers(const ScheduledLayer& layer, uint32_t first_flag) : first_flag_(first_flag) {
    for (const Tile& tile : layer.tiles) {
      const Range& written = tile.footprint.at(layer.result);
      highest_so_far_.push_back(std::max(written.high, highest_so_far_.empty() ? 0 : highest_so_far_.back()));
      lowest_from_here_.push_back(written.low);
    }
    for (size_t which = lowest_from_here_.size(); which-- > 1;) {
      lowest_from_here_[which - 1] = std::min(lowest_from_here_[which - 1], lowest_from_here_[which]);
    }
  }

  /// The first flag, and their number.
  std::pair<uint32_t, uint32_t> of(const Range& read) const {
    const auto first = std::ranges::lower_bound(highest_so_far_, read.low) - highest_so_far_.begin();
    const auto end = std::ranges::upper_bound(lowest_from_here_, read.high) - lowest_from_here_.begin();
    return {first_flag_ + first, std::max(end, first) - first};
  }

 private:
  uint32_t first_flag_;
  std::vector<int64_t> highest_so_far_;
  std::vector<int64_t> lowest_from_here_;
};

}  // namespace

std::vector<TileRecord> schedule(std::span<const ScheduledLayer> layers, int64_t groups) {
  std::vector<TileRecord> list;
  std::vector<Writers> writers;
  for (int layer = 0; layer < std::ssize(layers); ++layer) {
    writers.emplace_back(layers[layer], list.size());
    const size_t first = list.size();
    for (const Tile& tile : layers[layer].tiles) {
      // By the third wave the layers before are as good as done, and a group need learn that only once.
      const bool is_late = static_cast<int64_t>(list.size() - first) >= 2 * groups;
      const int settled = is_late ? layer : std::max(layer + 1 - kLayersInFlight, 0);
      TileRecord record = tile.record;
      record.layer = layer;
      record.flag = list.size();
      record.settled_layers = settled;
      for (int producer = settled; producer < layer; ++producer) {
        const auto read = tile.footprint.find(layers[producer].result);
        if (read == tile.footprint.end()) continue;
        const int slot = producer - settled;
        std::tie(record.wait_first.at(slot), record.wait_count.at(slot)) = writers[producer].of(read->second);
      }
      list.push_back(record);
    }
  }
  return list;
}

}  // namespace infer
