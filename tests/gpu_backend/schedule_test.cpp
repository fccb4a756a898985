// That the waits of the tile machine cover what its tiles read, and the memory that they take over.

#include "gpu_backend/tiles/machine/schedule.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "gpu_backend/planning.hpp"
#include "gpu_backend/runtime/memory_layout.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/machine/boxed_tensor.hpp"
#include "gpu_backend/tiles/machine/queues.hpp"
#include "gpu_backend/tiles/machine/rehearsals.hpp"
#include "graph/builder/expressions.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

bool overlap(const Range& first, const Range& second) { return first.low <= second.high && second.low <= first.high; }

bool waits_for(const records::Tile& tile, const records::Tile& other) {
  return other.layer < tile.settled_layers || other.flag - tile.wait_first[0] < tile.wait_count[0] ||
         other.flag - tile.wait_first[1] < tile.wait_count[1];
}

/// A graph's layers of tiles, in the memory that a run gives them.
class Layers {
 public:
  Layers(const Graph& graph, const Selector& selector)
      : plan_(make_plan(run_passes(graph, selector, {.precision = Precision::F16}), selector)),
        hosts_(hosts_of(plan_->graph)),
        room_(plan_->bytes.evaluated({})),
        memory_(lay_out_memory(*plan_, room_, selector.device())) {
    for (int launch = 0; const Step& step : plan_->steps.each_inference) {
      const auto* layer = std::get_if<TileLayer>(&step.kernel);
      if (layer == nullptr) {
        ++launch;
        continue;
      }
      results_.push_back(step.region.root);
      launches_.push_back(launch);
      const TileSet& set = sets_.emplace_back(layer->cut({}));
      if (set.rehearsal) numbers_.push_back(kRehearsal);
      for (size_t number = 0; number < set.tiles.size(); ++number) numbers_.push_back(number);
    }
  }

  std::vector<ScheduledLayer> all() const {
    std::vector<ScheduledLayer> layers;
    for (const ValueId result : results_) layers.push_back({result, &sets_[layers.size()], is_output(result)});
    return layers;
  }

  std::vector<records::Tile> scheduled(int64_t groups) const { return schedule(all(), hosts_, groups); }

  size_t tiles() const { return numbers_.size(); }

  bool is_rehearsal(const records::Tile& tile) const { return numbers_[tile.flag] == kRehearsal; }

  bool share_launch(const records::Tile& first, const records::Tile& second) const {
    return launches_[first.layer] == launches_[second.layer];
  }

  /// Only an output may start before the layers that are no longer in flight have ended.
  bool must_follow(const records::Tile& later, const records::Tile& earlier) const {
    return later.layer - earlier.layer >= kLayersInFlight && !is_output(result_of(later));
  }

  bool reads(const records::Tile& reader, const records::Tile& writer) const {
    const ValueId result = result_of(writer);
    const Range written = sets_[writer.layer].footprints.at(result).at(numbers_[writer.flag]).value();
    const size_t number = numbers_[reader.flag];
    return std::ranges::any_of(sets_[reader.layer].footprints, [&](const auto& entry) {
      const auto& [value, ranges] = entry;
      const std::optional<Range> read = number < ranges.size() ? ranges[number] : std::nullopt;
      return value != result_of(reader) && hosts_[value] == hosts_[result] && read && overlap(*read, written);
    });
  }

  /// Whether the later tile's result lies where the earlier one had another value.
  bool takes_over(const records::Tile& later, const records::Tile& earlier) const {
    const ValueId result = hosts_[result_of(later)];
    return std::ranges::any_of(sets_[earlier.layer].footprints, [&](const auto& entry) {
      const ValueId value = hosts_[entry.first];
      return value != result && memory_.places.contains(value) &&
             memory_.places.at(value).arena == memory_.places.at(result).arena &&
             overlap(bytes_of(value), bytes_of(result));
    });
  }

 private:
  static constexpr size_t kRehearsal = SIZE_MAX;

  bool is_output(ValueId value) const { return std::ranges::count(plan_->graph.outputs, value, &Port::value) != 0; }
  ValueId result_of(const records::Tile& tile) const { return results_[tile.layer]; }
  Range bytes_of(ValueId value) const {
    const int64_t offset = memory_.places.at(value).offset;
    return {offset, offset + room_[value] - 1};
  }

  std::shared_ptr<const Plan> plan_;
  std::vector<ValueId> hosts_;
  std::vector<int64_t> room_;
  MemoryLayout memory_;
  std::vector<ValueId> results_;
  std::vector<int> launches_;
  std::vector<TileSet> sets_;
  std::vector<size_t> numbers_;  ///< Of each tile within its layer.
};

void expect_sound_schedule(const Graph& graph, int capability) {
  const Selector selector(nvidia(capability), {});
  const Layers layers(graph, selector);
  // With few groups, late tiles wait for whole layers; with many, for single tiles.
  for (const int64_t groups : {int64_t{4}, tile_groups(selector.device())}) {
    const std::vector<records::Tile> list = layers.scheduled(groups);
    ASSERT_EQ(list.size(), layers.tiles());
    for (const records::Tile& tile : list) {
      for (const records::Tile& other : list) {
        const auto must_wait = [&] {
          return other.layer < tile.layer && !layers.is_rehearsal(tile) && !layers.is_rehearsal(other) &&
                 layers.share_launch(tile, other) &&
                 (layers.must_follow(tile, other) || layers.reads(tile, other) || layers.takes_over(tile, other));
        };
        ASSERT_TRUE(waits_for(tile, other) ? other.flag < tile.flag : !must_wait())
            << "tile " << tile.flag << " of layer " << tile.layer << " and " << other.flag << " of " << other.layer;
      }
    }
  }
}

class Schedule : public testing::TestWithParam<int> {};

TEST_P(Schedule, TilesWaitForAllThatTheyReadAndOnlyForEarlierOnes) {
  RandomGraph plain(3);
  expect_sound_schedule(small_network(plain, 3, 75), GetParam());
  RandomGraph joined(4);
  expect_sound_schedule(tile_networks().front().make(joined, 29), GetParam());
}

// As a decoder gives its keys and values, each too large for the buffer of small outputs.
TEST_P(Schedule, OutputsAlongTheWayOverwriteNothingThatIsStillRead) {
  RandomGraph random(5);
  Value x = random.input({512, 64});
  std::vector<Value> outputs;
  for (int layer = 0; layer < 4; ++layer) {
    const Value wide = map(Function::Tanh, {matmul(x, random.weights({64, 512}, 64))});
    x = matmul(wide, random.weights({512, 64}, 512));
    outputs.push_back(matmul(x, random.weights({64, 64}, 64)));
  }
  expect_sound_schedule(random.finish(outputs), GetParam());
}

TEST_P(Schedule, TheLayerAfterUnevenTilesWaitsForAllOfThem) {
  RandomGraph random(6);
  const Graph graph = tile_network("CausalHeads", random, 29);
  expect_sound_schedule(graph, GetParam());
  const std::vector<records::Tile> list = Layers(graph, Selector(nvidia(GetParam()), {})).scheduled(132);
  EXPECT_EQ(list.back().settled_layers, list.back().layer);
}

/// Checks that they come first in their layers, and neither wait nor write.
int count_sound_rehearsals(const Graph& graph, int capability) {
  const Layers layers(graph, Selector(nvidia(capability), {}));
  const std::vector<records::Tile> list = layers.scheduled(132);
  int count = 0;
  for (const records::Tile& tile : list) {
    if (!layers.is_rehearsal(tile)) continue;
    ++count;
    const records::Layer& layer = layers.all()[tile.layer].set->layer;
    EXPECT_EQ(std::ranges::find(list, tile.layer, &records::Tile::layer)->flag, tile.flag);
    EXPECT_TRUE(std::ranges::none_of(list, [&](const records::Tile& other) { return waits_for(tile, other); }));
    EXPECT_GE(tile.results.first.x, std::max(layer.maps[records::RESULT_MAP].extents[kX], layer.ends[0]));
  }
  return count;
}

TEST(Rehearsals, LieOutsideTheResultsOfProductsAndAttentionOnHopper) {
  RandomGraph encoder(3);
  const Graph graph = encoder_layer(encoder, {3, 2, 21, 24, false});
  EXPECT_EQ(count_sound_rehearsals(graph, 90), 5);
  EXPECT_EQ(count_sound_rehearsals(graph, 86), 0);
  for (const char* name : {"Tails", "Gates", "Dilated", "OddWidths", "BatchedProducts", "ShortHeads"}) {
    SCOPED_TRACE(name);
    RandomGraph random(1);
    EXPECT_GT(count_sound_rehearsals(tile_network(name, random, 29), 90), 0);
  }
}

TEST(Rehearsals, AreForAFunctionsFirstUseAndAfterMuchTraffic) {
  constexpr int64_t kLarge = 1 << 30;
  const std::vector<FunctionUse> layers{{{0, 0}, 100},    {{0, 0}, 100}, {{1, 0}, 100}, {{0, 0}, 100},
                                        {{0, 1}, kLarge}, {{0, 1}, 100}, {{0, 0}, 100}};
  EXPECT_EQ(choose_rehearsals(layers), (std::vector{true, false, true, false, true, false, true}));
}

TEST(Queues, KeepEachSmallLayerTogetherAndAllTilesInOrder) {
  constexpr int64_t kPairs = 40;
  RandomGraph random(3);
  const Layers layers(small_network(random, 2, 61), Selector(nvidia(86), {}));
  std::vector<records::Tile> list = layers.scheduled(2 * kPairs);
  const LayerStarts starts = sort_into_queues(list, layers.all(), kPairs);
  EXPECT_EQ(starts[0].front(), 0);
  EXPECT_EQ(starts[0].back(), starts[1].front());
  EXPECT_EQ(starts[1].back(), layers.tiles());
  std::array<int, records::QUEUES> whole_layers{};
  for (int queue = 0; const std::vector<uint32_t>& own : starts) {
    EXPECT_TRUE(std::ranges::is_sorted(&list[own.front()], list.data() + own.back(), {}, &records::Tile::flag));
    for (int layer = 0; const ScheduledLayer& one : layers.all()) {
      const int64_t all = std::ssize(one.set->tiles);
      const int64_t here = own[layer + 1] - own[layer];
      EXPECT_EQ(
          std::ranges::count(list.data() + own[layer], list.data() + own[layer + 1], layer, &records::Tile::layer),
          here);
      EXPECT_TRUE(all <= kPairs ? here % all == 0 : std::abs(2 * here - all) <= 1) << here << " of " << all;
      whole_layers.at(queue) += here == all ? 1 : 0;
      ++layer;
    }
    ++queue;
  }
  EXPECT_GT(std::ranges::min(whole_layers), 2);
}

TEST(Queues, TilesThatWaitForEachOtherLeaveTheSecondEmpty) {
  RandomGraph random(3);
  const Layers layers(tile_network("Lstm", random, 2), Selector(nvidia(86), {}));
  std::vector<records::Tile> list = layers.scheduled(264);
  EXPECT_EQ(sort_into_queues(list, layers.all(), 132)[1].front(), layers.tiles());
}

INSTANTIATE_TEST_SUITE_P(Architectures, Schedule, testing::Values(86, 90));

}  // namespace
}  // namespace infer
