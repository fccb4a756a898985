#include "engine/tuning/tuner.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "engine/checking/comparison.hpp"
#include "engine/stopwatch.hpp"
#include "gpu_backend/configuration.hpp"

namespace infer {
namespace {

/// A kernel must be this many times as fast to win, so that noise seldom does.
constexpr double kLeastGain = 1.05;
constexpr double kMeasurementMs = 300;

/// Repeats the engine's last run.
double inference_ms(const Engine& engine) {
  const Stopwatch watch;
  for (const StagePlan* plan : engine.plans()) {
    plan->executable.enqueue();
    plan->executable.finish();
  }
  return watch.ms();
}

std::vector<LayerProfile> profile(const Engine& engine, int runs) {
  std::vector<LayerProfile> layers;
  for (const StagePlan* plan : engine.plans())
    std::ranges::move(plan->executable.profile(runs), std::back_inserter(layers));
  return layers;
}

/// For each problem, the configurations besides the one in use, best guess first.
std::map<std::string, std::vector<std::string>> alternatives(const Graph& graph, const Selector& selector) {
  std::map<std::string, std::vector<std::string>> all;
  for (const Region& region : regions_of(graph)) {
    if (graph[region.root].is_constant || element_count(graph[region.root].shape) == 0) continue;
    std::vector<std::string> names;
    for (const Configuration& configuration : selector.configurations(graph, region)) {
      // Where a product has another kernel, a single run of the plain one could use up the budget.
      const bool is_hopeless = configuration.name == "plain" && !region.products.empty();
      if (configuration.name != graph[region.root].kernel && !is_hopeless) names.push_back(configuration.name);
    }
    all.emplace(problem_name(graph, region), std::move(names));
  }
  return all;
}

}  // namespace

Tuner::Tuner(Model model, Device device, EngineOptions options, NamedTensors inputs)
    : model_(std::move(model)),
      device_(std::move(device)),
      options_(std::move(options)),
      inputs_(std::move(inputs)),
      best_(engine_with({})),
      expected_(best_.run(inputs_)) {
  runs_ = static_cast<int>(std::clamp(kMeasurementMs / inference_ms(best_), 3.0, 100.0));
  for (const LayerProfile& layer : profile(best_, runs_)) best_ms_[layer.problem] += layer.ms;
  const Selector selector(device_.info(), options_.kernels);
  for (const StagePlan* plan : best_.plans()) untried_.merge(alternatives(plan->executable.graph(), selector));
}

int64_t Tuner::untried() const {
  return std::transform_reduce(untried_.begin(), untried_.end(), int64_t{0}, std::plus(),
                               [](const auto& problem) { return std::ssize(problem.second); });
}

Tuning Tuner::run_round() {
  Tuning candidates;
  for (auto& [problem, names] : untried_) {
    if (names.empty()) continue;
    candidates[problem] = names.front();
    names.erase(names.begin());
  }
  const Times times = time_candidates(candidates);
  std::erase_if(candidates, [&](const auto& candidate) {
    const auto time = times.find(candidate.first);
    return time == times.end() || time->second * kLeastGain > best_ms_.at(time->first);
  });
  if (candidates.empty()) return {};

  std::optional<Engine> challenger = checked_engine(candidates);
  const double gain = challenger ? race(*challenger) : 0;
  if (gain <= 1) return {};
  speedup_ *= gain;
  best_ = std::move(*challenger);
  for (const auto& [problem, name] : candidates) {
    options_.kernels.tuning[problem] = name;
    best_ms_[problem] = times.at(problem);
  }
  return candidates;
}

Engine Tuner::engine_with(const Tuning& changes) const {
  EngineOptions options = options_;
  options.fixes_sizes = true;
  for (const auto& [problem, name] : changes) options.kernels.tuning[problem] = name;
  return {model_, device_, options};
}

std::optional<Engine> Tuner::checked_engine(const Tuning& changes) const {
  const auto agrees = [&](const NamedTensor& actual, const NamedTensor& expected) {
    return compare(actual, expected.tensor, {options_.passes.precision}).passes();
  };
  try {
    Engine engine = engine_with(changes);
    if (std::ranges::equal(engine.run(inputs_), expected_, agrees)) return engine;
  } catch (const DeviceError& error) {
    options_.log(Severity::Note, error.what());
  }
  return std::nullopt;
}

Tuner::Times Tuner::time_candidates(const Tuning& candidates) const {
  if (const std::optional<Engine> engine = checked_engine(candidates)) {
    Times times;
    for (const LayerProfile& layer : profile(*engine, runs_)) {
      const auto candidate = candidates.find(layer.problem);
      // Another kernel runs in place of one that the device refuses.
      if (candidate != candidates.end() && candidate->second == layer.kernel) times[layer.problem] += layer.ms;
    }
    return times;
  }
  if (candidates.size() == 1) {
    const auto& [problem, name] = *candidates.begin();
    options_.log(Severity::Warning,
                 fmt::format("the kernel \"{}\" failed or changed the outputs, for: {}", name, problem));
    return {};
  }
  const auto middle = std::next(candidates.begin(), std::ssize(candidates) / 2);
  Times times = time_candidates({candidates.begin(), middle});
  times.merge(time_candidates({middle, candidates.end()}));
  return times;
}

double Tuner::race(const Engine& challenger) const {
  // They take turns, so that a change of load or clock meets both.
  double best_ms = std::numeric_limits<double>::infinity();
  double challenger_ms = best_ms;
  for (int run = 0; run < runs_; ++run) {
    best_ms = std::min(best_ms, inference_ms(best_));
    challenger_ms = std::min(challenger_ms, inference_ms(challenger));
  }
  return best_ms / challenger_ms;
}

}  // namespace infer
