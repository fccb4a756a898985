#pragma once

#include <array>
#include <span>
#include <vector>

#include "gpu_backend/tiles/machine/schedule.hpp"

namespace infer {

/// For each queue, the places in the list at which each layer's tiles start, and last where they end.
using LayerStarts = std::array<std::vector<uint32_t>, records::QUEUES>;

/// Two groups on one multiprocessor slow each other down, and a layer is as slow as its slowest tile. So where `pairs`
/// multiprocessors have two, and most layers have at most so many tiles, each of the two claims from a queue of its
/// own, and such a layer lies in one of them. This puts the first queue's tiles before the second's, each in its old
/// order.
LayerStarts sort_into_queues(std::vector<records::Tile>& list, std::span<const ScheduledLayer> layers, int64_t pairs);

}  // namespace infer
