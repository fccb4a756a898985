// The kernel tests show that the simulator runs sound kernels rightly. These show that it notices unsound ones.

#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "compiler.hpp"
#include "launch.hpp"

namespace simulator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr uint32_t kUnwritten = 0xFFFFFFFF;

/// What the first of eight words can be after two work-groups of two warps have run `body`. They start as 0 to 7.
std::set<uint32_t> outcomes(const std::string& body) {
  const Program program(compile("__kernel void test(volatile __global uint* words) {" + body + "}"));
  const Function& kernel = program.module().functions.at("test");
  const Allocation buffer(8 * sizeof(uint32_t));
  auto* words = reinterpret_cast<uint32_t*>(buffer.bytes().data());
  std::vector<std::byte> local_memory(program.module().local_bytes);
  std::memcpy(&local_memory[kernel.parameters[0].start], &words, sizeof(uint64_t));

  std::mt19937 random;
  std::set<uint32_t> seen;
  for (int round = 0; round < 100; ++round) {
    std::iota(words, words + 8, 0);
    run({program, kernel, local_memory, program.module().shared_bytes, {2, 1, 1}, {2 * kWarpSize, 1, 1}}, random);
    seen.insert(words[0]);
  }
  return seen;
}

TEST(Simulator, AGroupMayOvertakeAnEarlierOne) {
  const auto reading_after = [](const std::string& wait) {
    return outcomes(R"(
      if (get_global_id(0) == 0) {
        for (int step = 0; step < 4; ++step) words[2] = words[3];
        words[1] = 9;
      } else if (get_global_id(0) == 64) {)" +
                    wait + "words[0] = words[1]; }");
  };
  EXPECT_THAT(reading_after(""), ElementsAre(1, 9));
  EXPECT_THAT(reading_after("while (words[1] == 1);"), ElementsAre(9));
}

TEST(Simulator, ACopyMayEndOnlyWhenItIsAwaited) {
  const auto reading_after = [](const std::string& wait) {
    return outcomes(R"(
      volatile __local uint4 chunk;
      if (get_global_id(0) != 0) return;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 16; cp.async.commit_group;"
                   ::"r"((uint)(size_t)&chunk), "l"(words + 4));)" +
                    wait + "words[0] = chunk.y;");
  };
  EXPECT_THAT(reading_after(""), ElementsAre(5, kUnwritten));
  EXPECT_THAT(reading_after(R"(asm volatile("cp.async.wait_group 0;");)"), ElementsAre(5));
}

TEST(Simulator, RefusesWhatAGpuLeavesUndefined) {
  const auto expect_fault = [](const std::string& body, const std::string& message) {
    EXPECT_THAT([&] { outcomes(body); }, ThrowsMessage<Fault>(HasSubstr(message)));
  };
  expect_fault("words[0] = words[8];", "outside a buffer of 32");
  expect_fault("words[0] = *(volatile __global ulong*)(words + words[1]);", "no multiple of 8");
  expect_fault("volatile __local uint four[4]; four[words[4]] = 0;", "outside shared memory");
  expect_fault("while (words[1] == 1);", "wait for ever");
  expect_fault(R"(asm volatile("nanosleep.u32 1;");)", "lacks nanosleep.u32");
}

}  // namespace
}  // namespace simulator
