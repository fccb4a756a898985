// What can be checked of the NVIDIA kernels without a GPU.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "gpu_backend/hopper/families.hpp"
#include "gpu_backend/hopper/machine/schedule.hpp"
#include "gpu_backend/hopper/machine/tile_program.hpp"
#include "gpu_backend/runtime/steps.hpp"
#include "networks.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

DeviceInfo hopper() {
  return {.kind = DeviceInfo::Kind::Gpu,
          .compute_units = 132,
          .local_memory_bytes = 49152,
          .largest_work_group = 1024,
          .cuda_capability = 90};
}

Steps steps_on_hopper(const Graph& graph, Precision precision, const std::string& preferred = "") {
  const Selector selector(hopper(), {.preferred = preferred});
  return generate_steps(run_passes(graph, selector, {.precision = precision}), selector);
}

/// As for NVIDIA's compiler, plain pointers are generic, which is OpenCL C 2.0.
bool is_valid_opencl(const std::string& source) {
  FILE* compiler =
      popen("clang-19 -x cl -cl-std=CL2.0 -target nvptx64-nvidia-nvcl -Dasm=__asm__ -fsyntax-only -w -", "w");
  fputs(source.c_str(), compiler);
  return pclose(compiler) == 0;
}

bool overlap(const Range& first, const Range& second) { return first.low <= second.high && second.low <= first.high; }

bool waits_for(const TileRecord& tile, const TileRecord& other) {
  return other.layer < tile.settled_layers || other.flag - tile.wait_first[0] < tile.wait_count[0] ||
         other.flag - tile.wait_first[1] < tile.wait_count[1];
}

TEST(Hopper, ANetworkIsTilesFromEndToEnd) {
  RandomGraph convolutional(1);
  RandomGraph transformer(2);
  const Steps first = steps_on_hopper(small_network(convolutional, 2, 61), Precision::F16);
  const Steps second = steps_on_hopper(encoder_layer(transformer, {3, 2, 21, 24, true}), Precision::F16);
  RandomGraph quantized(3);
  const Steps third = steps_on_hopper(quantized_network(quantized, 2, 61), Precision::Int8);
  for (const Steps* steps : {&first, &second, &third}) {
    for (const Step& step : steps->each_inference)
      EXPECT_TRUE(std::holds_alternative<TileLayer>(step.kernel)) << step.configuration;
  }
  // The input's reorder, 12 convolutions, two poolings and the classifier.
  // Then two norms, four linear layers, attention and its mask.
  EXPECT_EQ(first.each_inference.size(), 16);
  EXPECT_EQ(third.each_inference.size(), 16);
  EXPECT_EQ(second.each_inference.size(), 8);
}

TEST(Hopper, FallsBackToAmperesKernels) {
  Selector selector(hopper(), {});
  const KernelFailure failure(kTileMachineName, "failed");
  EXPECT_TRUE(selector.avoid(failure));
  EXPECT_FALSE(selector.avoid(failure));
  RandomGraph random(1);
  const Steps steps =
      generate_steps(run_passes(small_network(random, 2, 29), selector, {.precision = Precision::F16}), selector);
  for (const Step& step : steps.each_inference) EXPECT_TRUE(std::holds_alternative<GridKernel>(step.kernel));
  EXPECT_TRUE(steps.each_inference.front().configuration.starts_with("mma"));
}

TEST(Hopper, GeneratedSourcesCompile) {
  if (std::system("command -v clang-19 > /dev/null") != 0) GTEST_SKIP() << "needs clang-19";
  SnippetSet tiles;
  SnippetSet grids;
  for (const Precision precision : {Precision::F16, Precision::TF32}) {
    for (const char* preferred : {"", "mma"}) {
      RandomGraph convolutional(1);
      RandomGraph transformer(2);
      RandomGraph quantized(3);
      for (const Graph& graph : {small_network(convolutional, 2, 29), quantized_network(quantized, 2, 29),
                                 encoder_layer(transformer, {3, 2, 21, 24, true})}) {
        for (const Step& step : steps_on_hopper(graph, precision, preferred).each_inference) {
          std::visit([&](const auto& kernel) { (step.kernel.index() == 0 ? grids : tiles).add(kernel.snippet); },
                     step.kernel);
        }
      }
    }
  }
  EXPECT_TRUE(is_valid_opencl(tile_program_source(tiles, 256)));
  for (const int64_t vector_columns : {64, 128}) EXPECT_TRUE(is_valid_opencl(tile_program_source({}, vector_columns)));
  EXPECT_TRUE(is_valid_opencl(prelude(true) + grids.text()));
}

TEST(Hopper, RetargetingUncoversMarkedInstructions) {
  EXPECT_EQ(retarget_to_sm_90a(".target sm_90, x\n.reqntid 384\n//90a wgmma;"),
            ".target sm_90a, x\n.minnctapersm 1\n.reqntid 384\n      wgmma;");
}

TEST(Schedule, TilesWaitForAllThatTheyReadAndOnlyForEarlierOnes) {
  RandomGraph random(3);
  const Steps steps = steps_on_hopper(small_network(random, 3, 75), Precision::F16);
  std::vector<ScheduledLayer> layers;
  std::vector<const Tile*> tiles;
  for (const Step& step : steps.each_inference) {
    layers.push_back({step.region.root, std::get<TileLayer>(step.kernel).tiles});
    for (const Tile& tile : layers.back().tiles) tiles.push_back(&tile);
  }
  // With few groups, late tiles wait for whole layers; with many, for single tiles.
  for (const int64_t groups : {4, 132}) {
    const std::vector<TileRecord> list = schedule(layers, groups);
    ASSERT_EQ(list.size(), tiles.size());
    for (size_t reader = 0; reader < list.size(); ++reader) {
      for (size_t writer = 0; writer < list.size(); ++writer) {
        const ValueId value = layers[list[writer].layer].result;
        const Footprint& read = tiles[list[reader].flag]->footprint;
        const int distance = list[reader].layer - list[writer].layer;
        const bool reads = distance > 0 && read.contains(value) &&
                           overlap(read.at(value), tiles[list[writer].flag]->footprint.at(value));
        if (reads || distance >= kLayersInFlight) {
          ASSERT_TRUE(waits_for(list[reader], list[writer])) << reader << " for " << writer;
        }
        ASSERT_FALSE(writer >= reader && waits_for(list[reader], list[writer])) << reader << " for " << writer;
      }
    }
  }
}

}  // namespace
}  // namespace infer
