// Plans for NVIDIA's GPUs, which need none to be made, saved and cut into tiles.

#include <gtest/gtest.h>

#include <set>

#include "gpu_backend/planning.hpp"
#include "gpu_backend/runtime/plan.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/machine/tile_program.hpp"
#include "graph/archive/archive.hpp"
#include "graph/builder/adoption.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

Selector selector_for(int capability) {
  return {{.kind = DeviceInfo::Kind::Gpu,
           .compute_units = 132,
           .local_memory_bytes = 49152,
           .largest_work_group = 1024,
           .cuda_capability = capability},
          {}};
}

std::shared_ptr<const Plan> half_plan(const Graph& graph, const Selector& selector) {
  return make_plan(run_passes(graph, selector, {.precision = Precision::F16}), selector);
}

std::vector<Tensor> constants_in(const Graph& graph) {
  std::vector<Tensor> constants;
  for (const Node& node : graph.nodes) {
    if (node.is<Constant>()) constants.push_back(node.as<Constant>()->tensor);
  }
  return constants;
}

std::vector<const TileLayer*> tile_layers_in(const Plan& plan) {
  std::vector<const TileLayer*> layers;
  for (const Step& step : plan.steps.each_inference) {
    if (const auto* layer = std::get_if<TileLayer>(&step.kernel)) layers.push_back(layer);
  }
  return layers;
}

void expect_same_tiles(const Plan& made, const Plan& read, SymbolValues values) {
  const auto source = [](const Plan& plan) {
    return tile_program(architecture_of(plan.device), plan.device.cuda_capability, tile_layers_in(plan), 8).source;
  };
  ASSERT_EQ(source(made), source(read));
  const std::vector<const TileLayer*> read_layers = tile_layers_in(read);
  for (size_t which = 0; const TileLayer* layer : tile_layers_in(made)) {
    const TileSet expected = layer->cut(values);
    const TileSet actual = read_layers.at(which++)->cut(values);
    EXPECT_EQ(actual.tiles.size(), expected.tiles.size());
    EXPECT_EQ(actual.mapped, expected.mapped);
    EXPECT_EQ(actual.footprints, expected.footprints);
  }
}

TEST(PlanArchive, HoldsEveryKindOfTile) {
  std::set<size_t> kinds;
  for (const int capability : {86, 90}) {
    for (const TileNetwork& network : tile_networks()) {
      SCOPED_TRACE(network.name);
      RandomGraph random(1);
      const Graph graph = network.make(random, 2);
      const std::vector<Tensor> known = constants_in(graph);
      const auto made = half_plan(graph, selector_for(capability));
      const std::string bytes = archive_plan(*made, known);
      const auto read = plan_from_archive(bytes, known);
      EXPECT_TRUE(archive_plan(*read, known) == bytes);
      expect_same_tiles(*made, *read, {});
      for (const TileLayer* layer : tile_layers_in(*read)) kinds.insert(layer->plan.index());
    }
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<decltype(TileLayer::plan)>);
}

TEST(PlanArchive, ServesOtherSizesAndHoldsNoWeights) {
  Symbols imported;
  RandomGraph random(1);
  const Extent rows = (imported.add(40) + 1) / 2;
  const Value x = random.builder().input("x", DataType::F32, {rows, 512});
  const Value product = matmul(x, random.weights({512, 512}, 512));
  Symbols symbols(Symbols::Purpose::Plan, {40});
  const Graph graph = adopted(random.finish({reduce(Function::Maximum, product, {1}, false)}), symbols);
  const auto made = half_plan(graph, selector_for(90));
  symbols.freeze();

  const std::vector<Tensor> known = constants_in(graph);
  const std::string bytes = archive_plan(*made, known);
  EXPECT_LT(bytes.size(), 512 * 512);
  const auto read = plan_from_archive(bytes, known);
  EXPECT_FALSE(tile_layers_in(*read).empty());
  for (const int64_t size : {17, 40, 127}) {
    const std::vector<int64_t> values{size};
    EXPECT_EQ(read->bytes.evaluated(values), made->bytes.evaluated(values));
    expect_same_tiles(*made, *read, values);
  }
  for (size_t size = 0; size < bytes.size(); size += 97) {
    EXPECT_THROW(plan_from_archive(bytes.substr(0, size), known), DamagedArchive) << size;
  }
}

}  // namespace
}  // namespace infer
