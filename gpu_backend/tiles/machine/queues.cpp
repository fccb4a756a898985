#include "gpu_backend/tiles/machine/queues.hpp"

#include <algorithm>
#include <utility>

namespace infer {
namespace {

bool gains_by_queues(std::span<const ScheduledLayer> layers, int64_t pairs) {
  // A group that claims eagerly holds two tiles, and the layers of those leave half of the groups free already.
  const auto gains = [&](const ScheduledLayer& layer) {
    const std::vector<records::Tile>& tiles = layer.set->tiles;
    return std::ssize(tiles) <= pairs && std::ranges::none_of(tiles, &records::Tile::is_eager);
  };
  return pairs > 0 && 2 * std::ranges::count_if(layers, gains) > std::ssize(layers) &&
         std::ranges::none_of(layers, &TileSet::runs_together, &ScheduledLayer::set);
}

/// Each tile's, by its flag. The tiles of a large layer take turns.
std::vector<int64_t> choose_queues(std::span<const ScheduledLayer> layers, int64_t pairs) {
  std::vector<int64_t> chosen;
  std::array<std::vector<int>, records::QUEUES> queues;  // With each tile's layer.
  for (int layer = 0; layer < std::ssize(layers); ++layer) {
    const int64_t count = std::ssize(layers[layer].set->tiles);
    // The layer that must end before the last of these tiles can be claimed, and so load its weights.
    const auto awaited = [&](const std::vector<int>& queue) {
      const int64_t place = std::ssize(queue) + std::min(count, pairs) - 1 - pairs;
      return std::pair(place < 0 ? -1 : queue[place], queue.size());
    };
    const int64_t best = std::ranges::min_element(queues, {}, awaited) - queues.begin();
    for (int64_t tile = 0; tile < count; ++tile) {
      chosen.push_back((best + (count > pairs ? tile : 0)) % records::QUEUES);
      queues.at(chosen.back()).push_back(layer);
    }
  }
  return chosen;
}

}  // namespace

LayerStarts sort_into_queues(std::vector<records::Tile>& list, std::span<const ScheduledLayer> layers, int64_t pairs) {
  auto second = list.end();
  if (gains_by_queues(layers, pairs)) {
    const std::vector<int64_t> chosen = choose_queues(layers, pairs);
    second =
        std::ranges::stable_partition(list, [&](const records::Tile& tile) { return chosen[tile.flag] == 0; }).begin();
  }
  LayerStarts starts;
  for (size_t layer = 0; layer <= layers.size(); ++layer) {
    starts[0].push_back(std::ranges::lower_bound(list.begin(), second, layer, {}, &records::Tile::layer) -
                        list.begin());
    starts[1].push_back(std::ranges::lower_bound(second, list.end(), layer, {}, &records::Tile::layer) - list.begin());
  }
  return starts;
}

}  // namespace infer
