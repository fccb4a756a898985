#include "gpu_backend/tiles/machine/program_cuts.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

namespace infer {
namespace {

/// What each function takes to build, by its number. A unit is a tenth of a second or two.
using Functions = std::map<int, int>;

std::vector<Functions> functions_of(std::span<const TileLayer* const> layers) {
  constexpr int kCostOfSums = 3;
  SnippetSet numbers;
  std::vector<Functions> all;
  const auto add = [&](const TileLayer& layer) {
    const int cost = std::holds_alternative<std::shared_ptr<const RoutinePlan>>(layer.plan) ? 1 : kCostOfSums;
    all.back()[numbers.add(layer.snippet)] = cost;
    for (const Snippet& other : layer.alternatives) all.back()[numbers.add(other)] = cost;
  };
  for (const TileLayer* layer : layers) {
    all.emplace_back();
    add(*layer);
    for (const TileLayer::StandIn& other : layer->stand_ins) add(*other.layer);
  }
  return all;
}

/// That of a program of the first 0 layers, of the first 1, and so on.
std::vector<int> growing_costs(const auto& layers) {
  Functions known;
  std::vector costs{0};
  for (const Functions& functions : layers) {
    costs.push_back(costs.back());
    for (const auto& function : functions) costs.back() += known.insert(function).second ? function.second : 0;
  }
  return costs;
}

/// The layers before the cut that leaves the cheapest halves. Nothing, unless that gains more than it repeats.
std::optional<size_t> best_cut(std::span<const Functions> layers) {
  const std::vector<int> before = growing_costs(layers);
  std::vector<int> after = growing_costs(std::views::reverse(layers));
  std::ranges::reverse(after);
  std::optional<size_t> best;
  int least = before.back() * 3 / 4;
  for (size_t cut = 1; cut < layers.size(); ++cut) {
    const int greater = std::max(before[cut], after[cut]);
    if (greater >= least || before[cut] + after[cut] > before.back() * 6 / 5) continue;
    best = cut;
    least = greater;
  }
  return best;
}

/// Each program takes a launch, and those should add no more than a hundredth to an inference.
int64_t most_programs(int64_t layers, int64_t bytes) {
  // In the time that the least layer takes, a multiprocessor moves so many.
  constexpr int64_t kBytesOfLeastLayer = 32 << 10;
  constexpr int64_t kLayersForLaunch = 150;
  return 1 + (layers + bytes / kBytesOfLeastLayer) / kLayersForLaunch;
}

}  // namespace

std::vector<size_t> cut_into_programs(std::span<const TileLayer* const> layers, int64_t bytes) {
  // A cut costs each inference up to 14 µs, so it is only for builds of over ten seconds.
  constexpr int kSlowProgram = 60;
  const std::vector<Functions> functions = functions_of(layers);
  std::vector<std::span<const Functions>> programs{functions};
  const auto cost_of = [](std::span<const Functions> program) { return growing_costs(program).back(); };
  while (std::ssize(programs) < most_programs(std::ssize(layers), bytes)) {
    const auto dearest = std::ranges::max_element(programs, {}, cost_of);
    if (cost_of(*dearest) <= (programs.size() == 1 ? kSlowProgram : kSlowProgram / 2)) break;
    const std::optional<size_t> cut = best_cut(*dearest);
    if (!cut) break;
    const std::span<const Functions> first = dearest->first(*cut);
    *dearest = dearest->subspan(*cut);
    programs.insert(dearest, first);
  }
  std::vector<size_t> numbers;
  for (size_t number = 0; number < programs.size(); ++number)
    numbers.insert(numbers.end(), programs[number].size(), number);
  return numbers;
}

}  // namespace infer
