// What can be checked of the NVIDIA kernels without running them.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "gpu_backend/fast_paths.hpp"
#include "gpu_backend/runtime/steps.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/machine/tile_program.hpp"
#include "gpu_backend/tiles/routines/routine_plan.hpp"
#include "graph/analysis/product_pairs.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"
#include "tile_networks.hpp"

namespace infer {
namespace {

struct Compiled {
  Graph graph;
  std::vector<Step> steps;
};

Compiled compiled_for(const Selector& selector, const Graph& graph, Precision precision) {
  Graph ready = run_passes(graph, selector, {.precision = precision});
  Steps steps = generate_steps(ready, selector);
  return {std::move(ready), std::move(steps.each_inference)};
}

Compiled only_tiles(const Graph& graph, Precision precision, int capability = 90) {
  Compiled compiled = compiled_for({nvidia(capability), {}}, graph, precision);
  for (const Step& step : compiled.steps)
    EXPECT_TRUE(std::holds_alternative<TileLayer>(step.kernel)) << step.configuration;
  return compiled;
}

TEST(TileMachine, ANetworkIsTilesFromEndToEnd) {
  RandomGraph convolutional(1);
  RandomGraph quantized(3);
  RandomGraph transformer(2);
  // The input's reorder, 12 convolutions of which the first pools, a global pooling and the classifier. In f16, the
  // depthwise convolution is a filter.
  EXPECT_EQ(only_tiles(small_network(convolutional, 2, 61), Precision::F16).steps.size(), 14);
  EXPECT_EQ(only_tiles(quantized_network(quantized, 2, 61), Precision::Int8).steps.size(), 15);
  // Two norms, four linear layers, attention and its mask. On Hopper, one of the norms is part of a linear layer.
  const Graph encoder = encoder_layer(transformer, {3, 2, 21, 24, true});
  for (const int capability : {75, 86, 90, 120})
    EXPECT_EQ(only_tiles(encoder, Precision::F16, capability).steps.size(), capability == 90 ? 7 : 8);
}

// Plans that share weights reach more buffers than the one that filled the cache.
TEST(TileMachine, AFewMoreBuffersTakeTheSameProgram) {
  RandomGraph random(1);
  const Compiled compiled = only_tiles(small_network(random, 2, 61), Precision::F16);
  const std::array layers{&std::get<TileLayer>(compiled.steps.back().kernel)};
  const auto source = [&](int buffers) {
    return tile_program(architecture_of(nvidia(90)), 90, layers, buffers).source;
  };
  EXPECT_TRUE(source(7) == source(16));
  EXPECT_FALSE(source(7) == source(17));
}

TEST(TileMachine, AProductOfConstantsIsNoTile) {
  RandomGraph random(1);
  const auto bytes = [&] { return random.builder().constant(random.tensor({256, 256}, 99).converted(DataType::I8)); };
  const Value weights = cast(matmul(bytes(), bytes()), DataType::F32);
  const Selector selector(nvidia(90), {});
  const Graph graph =
      run_passes(random.finish({weights * random.input({256})}), selector, {.precision = Precision::F16});
  const std::vector<Step> steps = generate_steps(graph, selector).at_load;
  const auto product = std::ranges::find_if(steps, [](const Step& step) { return !step.region.products.empty(); });
  ASSERT_NE(product, steps.end());
  EXPECT_TRUE(std::holds_alternative<GridKernel>(product->kernel));
}

TEST(TileMachine, PatchesOfAnySizeAreTiles) {
  for (const int64_t side : {4, 14, 16, 32}) {
    RandomGraph random(1);
    const Value image = random.input({1, 3, 2 * side, 3 * side});
    const Value patches = biased_conv(random, image, {64, 3, side, side}, {.strides = {side, side}}, {0, 0});
    EXPECT_TRUE(only_tiles(random.finish({patches}), Precision::F16).steps.at(1).configuration.starts_with("wgmma"));
  }
}

TEST(TileMachine, NoLayerOnlyMovesWhatAnotherHasWritten) {
  for (const TileNetwork& network : tile_networks()) {
    SCOPED_TRACE(network.name);
    RandomGraph random(1);
    const Compiled compiled = only_tiles(network.make(random, 2), Precision::F16);
    const auto is_map = [&](const Step& step) {
      return step.region.products.empty() && step.region.reductions.empty() &&
             step.configuration != kResidentRecurrenceName;
    };
    EXPECT_EQ(std::ranges::count_if(compiled.steps, is_map), network.maps);
  }
}

Graph network_named(const std::string& name, int64_t scale = 4) {
  RandomGraph random(1);
  return tile_network(name, random, scale);
}

std::vector<std::string> families_of(const std::string& network, int capability) {
  std::vector<std::string> families;
  for (const Step& step : only_tiles(network_named(network), Precision::F16, capability).steps)
    families.push_back(family_of(step.configuration));
  return families;
}

TEST(TileMachine, DepthwiseConvolutionsAreStrips) {
  for (const int capability : {75, 86, 90}) {
    EXPECT_EQ(std::ranges::count(families_of("Depthwise", capability), "tiles strips"), 4);
    EXPECT_EQ(std::ranges::count(families_of("Multiplier", capability), "tiles strips"), 2);
  }
}

TEST(TileMachine, AttentionIsOneLayerHoweverItsHeadsAreWritten) {
  for (const char* network : {"OddHeads", "PixelHeads"}) {
    EXPECT_THAT(families_of(network, 90), testing::Contains("wgmma attention")) << network;
    EXPECT_THAT(families_of(network, 86), testing::Contains("mma tiles attention")) << network;
  }
}

TEST(TileMachine, ARecurrentLayerIsResidentWithAnyWidthAndAtTheEnd) {
  RandomGraph random(1);
  const Value all = random.builder().add(
      Recurrence{4},
      {reshape(dense(random, random.input({5, 2, 8}), 40), {5, 2, 1, 40}), random.weights({1, 10, 40}, 10),
       random.constant({2, 2, 1, 10}), random.constant({1, 10}), random.builder().sizes({5, 5})},
      DataType::F32, {7, 2, 1, 10});
  EXPECT_THAT(only_tiles(random.finish({slice(all, 0, 0, 5)}), Precision::F16).steps,
              testing::Contains(testing::Field(&Step::configuration, kResidentRecurrenceName)));
}

/// How many functions Hopper's program has for a graph's products.
size_t product_functions(const Graph& graph) {
  SnippetSet functions;
  for (const Step& step : only_tiles(graph, Precision::F16).steps) {
    if (!step.region.products.empty()) functions.add(std::get<TileLayer>(step.kernel).snippet);
  }
  return functions.size();
}

TEST(TileMachine, ProductsThatStoreFloatsOfAnySizeShareAFunction) {
  RandomGraph random(1);
  const auto layer = [&](int64_t rows) { return matmul(random.input({rows, 64}), random.weights({64, 48}, 64)); };
  EXPECT_EQ(product_functions(random.finish({layer(200), layer(300)})), 1);
}

TEST(TileMachine, ProductsThatNormaliseRowsOfAnyLengthShareAFunction) {
  RandomGraph random(1);
  const auto layer = [&](int64_t length) {
    const Value rows = matmul(random.input({200, 64}), random.weights({64, length}, 64));
    const Value centred = rows - mean(rows, {1}, true);
    const Value norm = centred * (1 / sqrt(mean(centred * centred, {1}, true) + 1e-5));
    return matmul(norm, random.weights({length, 48}, length));
  };
  const Graph graph = random.finish({layer(320), layer(448)});
  EXPECT_EQ(only_tiles(graph, Precision::F16).steps.size(), 6);
  EXPECT_EQ(product_functions(graph), 2);
}

TEST(TileMachine, OnHopperProductsTakeTheNormsBeforeThem) {
  EXPECT_EQ(std::ranges::count(families_of("NormsFirst", 90), "tiles rows"), 0);
  EXPECT_EQ(std::ranges::count(families_of("NormsFirst", 86), "tiles rows"), 2);
}

TEST(TileMachine, OnHopperProductsKeepTheMomentsOfNormsThatAreAlsoShortcuts) {
  for (const int64_t scale : {1, 29}) {
    const auto [graph, steps] = only_tiles(network_named("NormsBetween", scale), Precision::F16);
    EXPECT_EQ(std::ranges::count_if(graph.nodes, &Node::moment_columns), 3);
    EXPECT_EQ(std::ranges::count(steps, "tiles rows", &Step::configuration), 0);
  }
  EXPECT_EQ(std::ranges::count(families_of("NormsBetween", 86), "tiles rows"), 3);
}

TEST(TileMachine, ManyFunctionsOfALongInferenceAreCutIntoPrograms) {
  const auto programs = [](int kinds, int layers) {
    RandomGraph random(1);
    std::vector<size_t> numbers;
    for (const Step& step : only_tiles(varied_layers(random, kinds, layers), Precision::F16).steps)
      numbers.push_back(step.program);
    EXPECT_TRUE(std::ranges::is_sorted(numbers));
    return numbers.back() + 1;
  };
  EXPECT_EQ(programs(24, 160), 2);
  EXPECT_EQ(programs(24, 24), 1);
  EXPECT_EQ(programs(2, 160), 1);
}

TEST(TileMachine, ManyRowsOfANormShareTheirWarps) {
  RandomGraph random(1);
  const Graph graph = tile_network("NormsLast", random, 29);
  std::vector<int64_t> items;
  for (const Step& step : only_tiles(graph, Precision::F16).steps) {
    if (step.configuration == "tiles rows")
      items.push_back(std::get<std::shared_ptr<const RoutinePlan>>(std::get<TileLayer>(step.kernel).plan)->items.count);
  }
  EXPECT_THAT(items, testing::ElementsAre(ceil_div(51 * 29, 2), ceil_div(131 * 29, 4)));
}

TEST(TileMachine, LayersThatWereTunedApartStayApart) {
  for (const Graph& graph : {network_named("NormsFirst"), network_named("ShortHeads"), network_named("Gates")}) {
    const Selector untuned(nvidia(90), {});
    const Graph apart = run_passes(
        graph, untuned, {.precision = Precision::F16, .disabled = {"merge-products", "fold-norms", "join-products"}});
    Tuning tuning;
    for (const Region& region : regions_of(apart)) tuning[problem_name(apart, region)] = apart[region.root].kernel;
    const size_t layers = generate_steps(apart, untuned).each_inference.size();
    EXPECT_LT(compiled_for(untuned, graph, Precision::F16).steps.size(), layers);
    EXPECT_EQ(compiled_for({nvidia(90), {.tuning = tuning}}, graph, Precision::F16).steps.size(), layers);
  }
}

TEST(TileMachine, AMultiplierThatWasTunedKeepsItsKernel) {
  const Graph graph = network_named("Multiplier");
  const Graph plain =
      run_passes(graph, Selector(nvidia(90), {}), {.precision = Precision::F16, .disabled = {"repeat-channels"}});
  Tuning tuning;
  for (const Region& region : regions_of(plain)) tuning[problem_name(plain, region)] = plain[region.root].kernel;
  const auto [ready, steps] = compiled_for({nvidia(90), {.tuning = tuning}}, graph, Precision::F16);
  for (const Step& step : steps) EXPECT_EQ(tuning[problem_name(ready, step.region)], step.configuration);
}

TEST(TileMachine, ShortcutsAreMergedUnlessTuned) {
  const Graph graph = network_named("Bottlenecks", 29);
  const auto products = [&](const Tuning& tuning) {
    const Selector selector(nvidia(90), {.tuning = tuning});
    return std::ranges::count_if(compiled_for(selector, graph, Precision::F16).graph.nodes, &Node::is_product);
  };
  const Graph apart =
      run_passes(graph, Selector(nvidia(90), {}), {.precision = Precision::F16, .disabled = {"merge-shortcuts"}});
  Tuning tuning;
  for (const Region& region : regions_of(apart)) tuning[problem_name(apart, region)] = apart[region.root].kernel;
  EXPECT_EQ(products({}), 6);
  EXPECT_EQ(products(tuning), 8);
}

TEST(TileMachine, OnlyHopperReadsAStridedShortcutWithoutACopy) {
  const Graph graph = network_named("StridedShortcut", 60);
  // The input's reorder, four products and the two layers of a large pooling.
  EXPECT_EQ(compiled_for({nvidia(90), {}}, graph, Precision::F16).steps.size(), 7);
  EXPECT_EQ(compiled_for({nvidia(86), {}}, graph, Precision::F16).steps.size(), 8);
}

TEST(TileMachine, NoProductTileTakesARegionThatMovesItsSums) {
  RandomGraph random(1);
  const Value sums = same_conv(random, random.input({2, 64, 12, 12}), 64, 1);
  const Value moved = same_conv(random, slice(sums, 3, 1, 11) + 1, 8, 3);
  const Selector selector(nvidia(90), {});
  Graph graph = run_passes(random.finish({moved, mean(sums, {2, 3}, true)}), selector,
                           {.precision = Precision::F16, .stop_after = "select-kernels"});
  const std::vector<Region> regions = regions_of(graph);
  const ValueId first = std::ranges::find_if(regions, [](const Region& one) { return !one.products.empty(); })->root;
  graph[first].is_stored = false;
  const std::set<ValueId> readers = readers_among(regions).at(first);
  ASSERT_EQ(readers.size(), 2);
  for (const ValueId reader : readers)
    EXPECT_TRUE(product_tiles({graph, region_of(graph, reader), nvidia(90), {}}).empty());
}

TEST(TileMachine, OneWaveOfCausalAttentionReadsNoMaskAndEndsTogether) {
  for (const int capability : {86, 90}) {
    for (const auto& [name, is_causal] : {std::pair("CausalHeads", true), {"ShortHeads", false}}) {
      const Compiled compiled = only_tiles(network_named(name, 29), Precision::F16, capability);
      const auto step = std::ranges::find(compiled.steps, attention_name(nvidia(capability)), &Step::configuration);
      ASSERT_NE(step, compiled.steps.end());
      const auto& layer = std::get<TileLayer>(step->kernel);
      EXPECT_EQ(layer.cut({}).ends_together, is_causal);
      EXPECT_EQ(layer.snippet.text.find("* CLEAR_SCALE : -INFINITY") != std::string::npos, is_causal);
    }
  }
}

TEST(TileMachine, AGateAndItsValuesFillTheirWavesTogether) {
  for (const bool is_gated : {false, true}) {
    RandomGraph random(1);
    const Value x = random.input({1024, 1024});
    const auto layer = [&] { return matmul(x, random.weights({1024, 6144}, 1024)); };
    const Value values = maximum(layer(), 0);
    const Graph graph = run_passes(random.finish({is_gated ? values * layer() : values}), Selector(nvidia(90), {}),
                                   {.precision = Precision::F16, .disabled = {"join-products"}});
    EXPECT_EQ(graph.nodes.back().kernel, is_gated ? "wgmma 128x256" : "wgmma 128x192");
  }
}

TEST(TileMachine, OnHopperAGateAndItsValuesShareTheirTiles) {
  for (const int capability : {86, 90}) {
    for (const int64_t scale : {1, 29}) {
      const auto [graph, steps] = only_tiles(network_named("Gates", scale), Precision::F16, capability);
      const auto has_twins = [&graph](const Step& step) { return has_twin_products(graph, step.region); };
      EXPECT_EQ(std::ranges::count_if(steps, has_twins), capability == 90 ? 3 : 0) << scale;
    }
  }
}

TEST(TileMachine, AttentionDoesNotWaitForTheCacheThatIsAnOutput) {
  for (const int capability : {86, 90}) {
    const auto [graph, steps] = only_tiles(network_named("CachedHeads"), Precision::F16, capability);
    const auto attention = std::ranges::find(steps, attention_name(nvidia(capability)), &Step::configuration);
    ASSERT_EQ(steps.end() - attention, 4);
    EXPECT_THAT((std::array{attention[1].region.root, attention[2].region.root}),
                testing::UnorderedElementsAre(graph.outputs[1].value, graph.outputs[2].value));
    EXPECT_EQ(
        std::ranges::count_if(graph.nodes, [](const Node& node) { return node.is<Reorder>() && !node.is_constant; }),
        1);
  }
}

TEST(TileMachine, ALargeImageIsPooledInPieces) {
  EXPECT_EQ(std::ranges::count(families_of("LargePooling", 90), "tiles rows"), 1);
  const Graph graph = network_named("LargePooling");
  const Selector selector(nvidia(90), {});
  const Graph whole = run_passes(graph, selector, {.precision = Precision::F16, .disabled = {"split-statistics"}});
  EXPECT_EQ(compiled_for(selector, graph, Precision::F16).steps.size(),
            generate_steps(whole, selector).each_inference.size() + 1);
}

TEST(TileMachine, ADecodersLayerWaitsFiveTimes) {
  for (const int capability : {75, 86, 90}) {
    const std::vector<std::string> families = families_of("Decoder", capability);
    // Beside those of the layer, the output's product and the new keys.
    EXPECT_EQ(std::ranges::count(families, "tiles dots"), 8);
    EXPECT_EQ(std::ranges::count(families, "tiles queries"), 1);
    EXPECT_EQ(families.size(), 10);
  }
}

TEST(TileMachine, ARotationLoadsWholeVectors) {
  RandomGraph random(0);
  const Value x = random.input({256, 128});
  const Value turned = concat({-slice(x, 1, 64, 64), slice(x, 1, 0, 64)}, 1) * x;
  const Compiled compiled = only_tiles(random.finish({turned}), Precision::F16);
  const std::string& text = std::get<TileLayer>(compiled.steps.at(0).kernel).snippet.text;
  EXPECT_THAT(text, testing::HasSubstr("const float4*"));
  EXPECT_THAT(text, testing::Not(testing::HasSubstr("const float*")));
}

TEST(TileMachine, TwoMapsShareAWaveUnlessOneReadsTheOther) {
  for (const bool is_chained : {false, true}) {
    RandomGraph random(1);
    const Value first = exp(random.input({1024, 1024}));
    const Value second = (is_chained ? first : random.input({1024, 1024})) * random.input({1024, 1024});
    const std::vector<Step> steps = only_tiles(random.finish({first, second}), Precision::F16).steps;
    ASSERT_EQ(steps.size(), 2);
    const auto tiles = [&](int step) { return std::ssize(std::get<TileLayer>(steps[step].kernel).cut({}).tiles); };
    EXPECT_EQ(tiles(0) + tiles(1) <= tile_groups(nvidia(90)), !is_chained) << tiles(0) << " and " << tiles(1);
  }
}

TEST(TileMachine, AShortAxisThatIsBroadcastAddsNoIdleItems) {
  RandomGraph random(1);
  const Value product = random.input({1024, 1024}) * random.input({2, 1, 1024});
  const std::vector<Step> steps = only_tiles(random.finish({product}), Precision::F16).steps;
  const auto& plan = std::get<std::shared_ptr<const RoutinePlan>>(std::get<TileLayer>(steps.at(0).kernel).plan);
  EXPECT_LE(plan->items.count.typical(), 2 * 1024 * 1024 / 4);
}

TEST(TileMachine, WeightsThatOutgrowTheCacheServeAllRowsInPanels) {
  for (const auto& [depth, panels] : {std::pair(512, 1), {2048, 2}}) {
    RandomGraph random(1);
    const Value weights = broadcast(random.constant({depth, 1}), {depth, 6144}) * random.constant({6144});
    const Compiled compiled = only_tiles(random.finish({matmul(random.input({1024, depth}), weights)}), Precision::F16);
    const std::vector<records::Tile> tiles = std::get<TileLayer>(compiled.steps.back().kernel).cut({}).tiles;
    std::set<std::pair<int, int>> corners;
    int returns = 0;
    for (int row = 0; const records::Tile& tile : tiles) {
      corners.emplace(tile.results.first.x, tile.results.first.channel);
      returns += tile.results.first.x < std::exchange(row, tile.results.first.x) ? 1 : 0;
    }
    EXPECT_EQ(returns, panels - 1);
    EXPECT_EQ(corners.size(), tiles.size());
  }
}

TEST(TileMachine, SaysWhyALayerMissesIt) {
  RandomGraph random(1);
  const Value x = random.input({1, 8, 40, 40});
  const Graph graph = random.finish({biased_conv(random, x, {8, 8, 1, 1}, {.strides = {9, 9}}, {0, 0}),
                                     biased_conv(random, x, {8, 8, 1, 1}, {}, {0, 0})});
  const Selector selector(nvidia(90), {});
  const auto [ready, steps] = compiled_for(selector, graph, Precision::F16);
  std::string reasons;
  for (const Step& step : steps)
    reasons += missed_fast_path({ready, step.region, selector.device(), selector.options()}, step.configuration);
  EXPECT_EQ(reasons, "its stride is over 8");
}

TEST(TileMachine, FallsBackToWarpsAndThenToALaunchForEachLayer) {
  Selector selector(nvidia(90), {});
  RandomGraph random(1);
  const Graph graph = small_network(random, 2, 29);
  const auto last_kernel = [&] { return compiled_for(selector, graph, Precision::F16).steps.at(1).configuration; };
  const KernelFailure failure(kTileMachineName, "failed");
  EXPECT_TRUE(last_kernel().starts_with("wgmma"));
  EXPECT_TRUE(selector.avoid(failure));
  EXPECT_TRUE(last_kernel().starts_with("mma tiles"));
  EXPECT_TRUE(selector.avoid(failure));
  for (const Step& step : compiled_for(selector, graph, Precision::F16).steps) {
    EXPECT_TRUE(std::holds_alternative<GridKernel>(step.kernel));
  }
  EXPECT_FALSE(selector.avoid(failure));
}

TEST(TileMachine, AnEditOfPtxFindsItsPlaceOrFails) {
  const auto edit = architecture_of(nvidia(90)).program.edit;
  EXPECT_EQ(edit(".target sm_90, x\n.reqntid 384\n//90a wgmma;"),
            ".target sm_90a, x\n.minnctapersm 1\n.reqntid 384\n      wgmma;");
  for (const char* lacking : {".reqntid 384 //90a x", ".target sm_90 //90a x", ".target sm_90 .reqntid 384"}) {
    EXPECT_THROW(edit(lacking), DeviceError) << lacking;
  }
}

/// What tests/gpu_backend/assemble says of a program.
std::string assembler_report(const std::string& source, const std::string& target) {
  const std::filesystem::path stem = testing::TempDir() + "infer_program_" + target;
  std::ofstream(stem.string() + ".cl") << source;
  const std::string command =
      fmt::format("'{}' '{}' {} > '{}.log' 2>&1", INFER_ASSEMBLE, stem.string(), target, stem.string());
  const int status = std::system(command.c_str());  // NOLINT(concurrency-mt-unsafe)
  std::stringstream report;
  report << std::ifstream(stem.string() + ".log").rdbuf();
  EXPECT_EQ(status, 0) << report.str().substr(0, 4000);
  return report.str();
}

/// The spills in a disassembled kernel's innermost loops round its tensor cores' instructions.
std::string spills_in_inner_loops(const std::string& listing) {
  std::vector<std::string> lines;
  std::map<std::string, size_t> labels;
  std::vector<std::pair<size_t, size_t>> loops;
  std::istringstream text(listing);
  for (std::string line; std::getline(text, line); lines.push_back(line)) {
    if (line.starts_with(".L_x_")) labels[line.substr(0, line.find(':'))] = lines.size();
    const size_t target = line.find("`(.L_x_");
    if (target == std::string::npos || line.find("BRA") == std::string::npos) continue;
    const auto start = labels.find(line.substr(target + 2, line.find(')', target) - target - 2));
    if (start != labels.end()) loops.emplace_back(start->second, lines.size());
  }
  const auto has = [&](const std::pair<size_t, size_t>& loop, std::string_view word) {
    return std::any_of(&lines[loop.first], &lines[loop.second],
                       [&](const std::string& line) { return line.find(word) != std::string::npos; });
  };
  // The loop over tiles is most of the kernel.
  std::erase_if(loops,
                [&](const auto& loop) { return !has(loop, "MMA") || 2 * (loop.second - loop.first) > lines.size(); });
  std::string spills = loops.empty() ? "there is no loop" : "";
  for (const auto& loop : loops) {
    const auto is_inside = [&](const auto& other) {
      return other != loop && other.first >= loop.first && other.second <= loop.second;
    };
    if (std::ranges::any_of(loops, is_inside) || !(has(loop, " STL") || has(loop, " LDL"))) continue;
    spills += fmt::format("from line {} to {}\n", loop.first, loop.second);
  }
  return spills;
}

class Assembly : public testing::TestWithParam<int> {};

// One program of the largest tiles of each kind, which are the ones that could run out of registers.
TEST_P(Assembly, HasNoSpillInAnInnerLoopAndIsNotSerialised) {
  const Selector selector(nvidia(GetParam()), {});
  std::vector<Compiled> all;
  for (const TileNetwork& network : tile_networks()) {
    RandomGraph random(1);
    if (network.is_demanding) all.push_back(compiled_for(selector, network.make(random, 29), Precision::F16));
  }
  // Only Hopper has tiles that pool.
  if (GetParam() == 90) all.push_back(compiled_for(selector, network_named("PooledStem", 29), Precision::F16));
  std::vector<const TileLayer*> layers;
  for (const Compiled& compiled : all) {
    for (const Step& step : compiled.steps) {
      if (const auto* layer = std::get_if<TileLayer>(&step.kernel)) layers.push_back(layer);
    }
  }
  const Architecture& architecture = architecture_of(selector.device());
  const std::string source = tile_program(architecture, GetParam(), layers, 8).source;
  // The prelude's set_status says why.
  EXPECT_EQ(source.find("atomic_", prelude(GetParam()).size()), std::string::npos);
  const std::string report = assembler_report(source, fmt::format("sm_{}{}", GetParam(), GetParam() == 90 ? "a" : ""));
  EXPECT_EQ(spills_in_inner_loops(report), "");
  EXPECT_EQ(report.find("Performance Loss"), std::string::npos);
}

INSTANTIATE_TEST_SUITE_P(Targets, Assembly, testing::Values(75, 80, 86, 89, 90, 120));

}  // namespace
}  // namespace infer
