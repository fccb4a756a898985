#include <algorithm>
#include <iterator>
#include <set>

#include "engine/files/file.hpp"
#include "graph/error.hpp"
#include "tools/commands/commands.hpp"
#include "tools/commands/setup.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/expectations.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> find_cases(const std::vector<std::string>& folders) {
  if (folders.empty()) throw UsageError("name at least one folder; see infer test --help");
  std::vector<fs::path> cases;
  for (const std::string& folder : folders) {
    const size_t known = cases.size();
    for (const fs::path& file : files_under(folder)) {
      if (file.filename() == "model.onnx") cases.push_back(file.parent_path());
    }
    if (cases.size() == known) throw UsageError("neither {} nor a folder in it has a model.onnx", folder);
  }
  return cases;
}

std::set<fs::path> data_sets_in(const fs::path& folder) {
  std::set<fs::path> sets;
  for (const fs::path& file : files_under(folder)) {
    if (file.parent_path().filename().string().starts_with("test_data_set_")) sets.insert(file.parent_path());
  }
  if (sets.empty()) throw UsageError("{} has no test_data_set_N folder with files in it", folder.string());
  return sets;
}

/// `kind`_0.pb and those that follow it.
std::vector<fs::path> numbered_files(const fs::path& folder, std::string_view kind) {
  std::vector<fs::path> files;
  for (fs::path file; is_present(file = folder / fmt::format("{}_{}.pb", kind, files.size()));) files.push_back(file);
  return files;
}

std::vector<Comparison> run_case(const fs::path& folder, const Device& device, const Options& options) {
  const Model model = open_model(folder / "model.onnx");
  const Declarations ports = model.outputs();
  Engine engine(model, device, engine_options(model, options));
  std::vector<Comparison> comparisons;
  for (const fs::path& set : data_sets_in(folder)) {
    std::vector<Argument> arguments;
    for (const fs::path& file : numbered_files(set, "input")) arguments.push_back({.file = file});
    const std::vector<fs::path> expected = numbered_files(set, "output");
    if (expected.empty() || expected.size() > ports.size()) {
      throw UsageError("{} has {} output_N.pb files, but the model has {} outputs", set.string(), expected.size(),
                       ports.size());
    }
    const NamedTensors outputs = engine.run(load_sample(arguments, {.inputs = model.inputs()}).inputs);
    for (size_t which = 0; const fs::path& file : expected) {
      std::ranges::copy(compare_with_file(outputs, ports[which++], file, tolerance_of(options)),
                        std::back_inserter(comparisons));
    }
  }
  return comparisons;
}

}  // namespace

Status test_command(const Options& options) {
  const std::vector<fs::path> folders = find_cases(options.inputs);
  const Device device = open_device(options);
  TestReport report{.device = device.info().name};
  std::set<Status> failures;
  for (const fs::path& folder : folders) {
    TestCase& result = report.cases.emplace_back(TestCase{.folder = folder});
    const auto attempt = [&] {
      result.comparisons = run_case(folder, device, options);
      return result.passes() ? Status::Success : Status::ResultsDiffer;
    };
    const Status status = status_of(attempt, [&](const std::string& message) { result.error = message; });
    if (status != Status::Success) failures.insert(status);
    if (!options.json) print_result(to_text(result));
  }
  print_report(report, options.json);
  // A wrong answer matters most, and has the lowest status.
  return failures.empty() ? Status::Success : *failures.begin();
}

}  // namespace infer
