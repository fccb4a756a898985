#include "engine/checking/known_answers.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "engine/checking/comparison.hpp"
#include "engine/checking/trial_graphs.hpp"
#include "engine/stopwatch.hpp"
#include "engine/version.hpp"
#include "gpu_backend/executable.hpp"
#include "graph/analysis/evaluator.hpp"
#include "passes/pipeline.hpp"

namespace infer {
namespace {

constexpr const char* kWrongAnswer = "gives a wrong answer";

/// The same device and limits, but with no tuning and this configuration wherever it can run.
Selector preferring(const Selector& selector, const std::string& configuration) {
  return {selector.device(), {.portable = selector.options().portable, .preferred = configuration}};
}

/// How to make a family run. Those that need no preference for the same trial share its programs.
struct Audition {
  const Trial* trial;
  std::string preferred;
};
using Auditions = std::map<std::string, Audition>;

/// For each family that can run some part of a trial, the first such trial.
Auditions families_in(const std::vector<Trial>& trials, const Selector& selector, Precision precision) {
  const Selector plain = preferring(selector, "");
  Auditions families;
  for (const Trial& trial : trials) {
    const Graph graph = run_passes(trial.graph, plain, {.precision = precision, .stop_after = "place-parts"});
    for (const Region& region : regions_of(graph)) {
      if (graph[region.root].is_constant) continue;
      const std::vector<std::string> names = plain.configuration_names(graph, region);
      for (const std::string& name : names)
        families.try_emplace(family_of(name), Audition{&trial, name == names.front() ? "" : name});
    }
  }
  return families;
}

Executable ready_trial(const Device& device, const Selector& selector, const Trial& trial, Precision precision) {
  return {device, selector, run_passes(trial.graph, selector, {.precision = precision})};
}

Comparison compared(const Tensor& actual, const Tensor& expected, Precision precision) {
  // The products of bytes are exact.
  return compare({"", actual}, expected, {precision == Precision::Int8 ? Precision::F32 : precision});
}

FamilyCheck check_family(const Device& device, const Selector& selector, const std::string& family,
                         const Audition& audition, Precision precision) {
  const Trial& trial = *audition.trial;
  const Executable executable = ready_trial(device, preferring(selector, audition.preferred), trial, precision);
  const Comparison result =
      compared(executable.run(trial.inputs).at(0), evaluate(trial.graph, trial.inputs).at(0), precision);
  FamilyCheck check{family, precision, result.passes() ? "" : kWrongAnswer, result.relative_error()};
  for (const LayerProfile& layer : executable.profile(3)) {
    if (family_of(layer.kernel) == check.family) check.ms += layer.ms;
  }
  return check;
}

/// Each program takes time to build, so the trials that need the same preference run as one graph.
Device::Answers faults_of(const std::set<std::string>& families, const Device& device, const Selector& selector,
                          Precision precision) {
  const std::vector<Trial> trials = small_trials(precision);
  std::map<std::string, std::map<const Trial*, std::vector<std::string>>> by_preference;
  for (const auto& [family, audition] : families_in(trials, selector, precision)) {
    if (families.contains(family)) by_preference[audition.preferred][audition.trial].push_back(family);
  }
  Device::Answers faults;
  for (const std::string& family : families) faults[family] = "";
  for (const auto& [preferred, tried] : by_preference) {
    const auto parts = std::views::keys(tried);
    const Trial all = side_by_side(std::vector(parts.begin(), parts.end()));
    const std::vector<Tensor> expected = evaluate(all.graph, all.inputs);
    const std::vector<Tensor> actual =
        ready_trial(device, preferring(selector, preferred), all, precision).run(all.inputs);
    for (size_t which = 0; const std::vector<std::string>& suspects : std::views::values(tried)) {
      const bool is_right = compared(actual[which], expected[which], precision).passes();
      for (const std::string& family : suspects) faults[family] = is_right ? "" : kWrongAnswer;
      ++which;
    }
  }
  return faults;
}

DeviceCheck::Product timed_product(const Device& device, const Selector& selector, int64_t side, Precision precision) {
  const Trial trial = square_product(side, precision);
  const Executable executable = ready_trial(device, selector, trial, precision);
  const Tensor last_row = executable.run(trial.inputs).at(0);
  const std::vector<LayerProfile> layers = executable.profile(9);
  const LayerProfile& product =
      *std::ranges::max_element(layers, {}, [](const LayerProfile& layer) { return layer.work.operations; });

  // It is too large for the host, but not for the plain kernel.
  const Selector plain(device.info(), {.portable = true, .preferred = "plain"});
  const Tensor expected = ready_trial(device, plain, trial, Precision::F32).run(trial.inputs).at(0);
  return {precision, product.kernel, static_cast<double>(product.work.operations) / product.ms * 1e3,
          compared(last_row, expected, precision).passes()};
}

void time_copies(const Device& device, const Selector& selector, DeviceCheck& check) {
  const int64_t elements = std::min<int64_t>(16 << 20, device.info().largest_allocation / 8);
  const Trial trial = large_map(elements);
  const Executable executable = ready_trial(device, selector, trial, Precision::F32);
  executable.run(trial.inputs);
  const Stopwatch stopwatch;
  executable.run(trial.inputs);
  const auto bytes = static_cast<double>(2 * trial.inputs[0].bytes().size());
  check.link_bytes_per_second = bytes / stopwatch.ms() * 1e3;
  check.memory_bytes_per_second = bytes / executable.profile(5).at(0).ms * 1e3;
}

}  // namespace

Families families_of(const Graph& graph) {
  Families used;
  for (const Region& region : regions_of(graph)) {
    const Node& root = graph[region.root];
    // The plain kernel is what all others fall back on.
    if (root.is_constant || root.kernel == "plain") continue;
    used[graph[region.products.empty() ? region.root : region.products[0]].precision].insert(family_of(root.kernel));
  }
  return used;
}

void require_right_families(const Device& device, const Selector& selector, const Families& used) {
  if (device.info().kind == DeviceInfo::Kind::Cpu) return;
  for (const auto& [precision, families] : used) {
    const std::string question =
        fmt::format("infer {}: faults at {} for sm_{}{}", version(), name_of(precision),
                    selector.device().cuda_capability, selector.options().portable ? ", portable" : "");
    const auto try_out = [&, own = precision](const auto& untried) {
      return faults_of(untried, device, selector, own);
    };
    for (const auto& [family, fault] : device.answer_once(question, families, try_out)) {
      if (!fault.empty())
        throw KernelFailure(
            family, fmt::format("{} on {} with the driver {}", fault, device.info().name, device.info().driver));
    }
  }
}

bool DeviceCheck::passes() const {
  return std::ranges::all_of(families, &std::string::empty, &FamilyCheck::fault) &&
         std::ranges::all_of(products, &Product::is_right);
}

DeviceCheck check_device(const Device& device) {
  const Selector selector(device.info(), {});
  DeviceCheck check{.device = device.info(), .product_side = device.info().kind == DeviceInfo::Kind::Cpu ? 256 : 4096};
  for (const Precision precision : {Precision::F32, Precision::TF32, Precision::F16, Precision::Int8}) {
    if (precision == Precision::TF32 && device.info().cuda_capability < 80) continue;
    const std::vector<Trial> trials = small_trials(precision);
    for (const auto& [family, audition] : families_in(trials, selector, precision)) {
      try {
        check.families.push_back(check_family(device, selector, family, audition, precision));
      } catch (const KernelFailure& failure) {
        const std::string_view message = failure.what();
        check.families.push_back(
            {family, precision, fmt::format("cannot run: {}", message.substr(0, message.find(":\n")))});
      }
    }
    if (check.passes()) check.products.push_back(timed_product(device, selector, check.product_side, precision));
  }
  time_copies(device, selector, check);
  return check;
}

}  // namespace infer
