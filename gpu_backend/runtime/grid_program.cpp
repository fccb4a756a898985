#include "gpu_backend/runtime/grid_program.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "gpu_backend/kernel_failure.hpp"

namespace infer {
namespace {

void for_grid_kernels(const Steps& steps, const std::function<void(const Step&, const GridKernel&)>& action) {
  for (const auto* list : {&steps.at_load, &steps.each_inference}) {
    for (const Step& step : *list) {
      if (const auto* kernel = std::get_if<GridKernel>(&step.kernel)) action(step, *kernel);
    }
  }
}

/// The model's nodes that a kernel computes, or else, for a reorder that the passes added, the tensors that it reads.
std::string subject_of(const Graph& graph, const Region& region) {
  std::set<std::string> names;
  for (const Origin& origin : origins_of(graph, region)) names.insert(origin.name);
  if (names.empty()) {
    for (const ValueId input : region.inputs) names.insert(graph[input].name);
  }
  return fmt::format("{}", fmt::join(names, "\n"));
}

/// Builds each configuration's kernels apart, and throws for the first that fails.
void blame_configuration(const Context& context, const std::string& prelude,
                         const std::map<const Step*, LiftedSnippet>& lifted) {
  std::map<std::string, SnippetSet> programs;
  for (const auto& [step, kernel] : lifted) programs[step->configuration].add(kernel.snippet);
  for (const auto& [configuration, snippets] : programs) {
    try {
      context.build(prelude + snippets.text());
    } catch (const DeviceError& error) {
      throw KernelFailure(configuration, fmt::format("failed: {}", error.what()));
    }
  }
}

}  // namespace

void GridLaunch::enqueue(const cl::CommandQueue& queue, cl::Event* event) const {
  try {
    for (size_t round = 0; round < rounds; ++round) {
      // Some drivers build a kernel a second time once it has an offset.
      const cl::NDRange offset = rounds == 1 ? cl::NullRange : cl::NDRange(0, round);
      queue.enqueueNDRangeKernel(kernel, offset, {items, 1}, {group_size, 1}, nullptr, event);
    }
  } catch (const cl::Error& error) {
    if (error.err() != CL_OUT_OF_RESOURCES && error.err() != CL_INVALID_WORK_GROUP_SIZE) throw;
    throw KernelFailure(configuration, fmt::format("could not be launched (OpenCL error {})", error.err()));
  }
}

GridProgram::GridProgram(const Context& context, const KernelOptions& options, const Graph& graph, const Steps& steps,
                         KernelLibrary& library)
    : context_(context) {
  // At one shape a node has a few kernels at most, unless it is in a loop and they hold the counter.
  const size_t most_exact = options.sizes_vary ? 1 : 16;
  // Arithmetic on constants runs once, and takes longer to build than to run. So all layers share its kernels.
  Lifter shared;
  const auto is_shared = [&](const Step& step) {
    return graph[step.region.root].is_constant && !graph[step.region.root].is<Reorder>();
  };
  for_grid_kernels(steps, [&](const Step& step, const GridKernel& kernel) {
    if (is_shared(step)) shared.lift(kernel.snippet, "", 0);
  });

  SnippetSet missing;
  for_grid_kernels(steps, [&](const Step& step, const GridKernel& kernel) {
    const LiftedSnippet& lifted = snippets_[&step] =
        is_shared(step) ? shared.lift(kernel.snippet, "", 0)
                        : library.lifter.lift(kernel.snippet, subject_of(graph, step.region), most_exact);
    if (!library.kernels.contains(lifted.snippet)) missing.add(lifted.snippet);
  });
  const std::string start = prelude(has_ptx(context.info(), options));
  try {
    const cl::Program program = missing.size() == 0 ? cl::Program() : context.build(start + missing.text());
    for (const auto& [snippet, number] : missing.numbers())
      library.kernels.emplace(snippet, BuiltKernel{program, number});
  } catch (const DeviceError&) {
    blame_configuration(context, start, snippets_);
    throw;
  }
  for (const auto& [step, lifted] : snippets_) kernels_.emplace(step, library.kernels.at(lifted.snippet));
}

GridLaunch GridProgram::bind(const Step& step, const std::function<Location(ValueId)>& locate,
                             const cl::Buffer& status) const {
  const auto& kernel = std::get<GridKernel>(step.kernel);
  const std::vector<uint64_t>& table = snippets_.at(&step).table;
  const auto& [program, number] = kernels_.at(&step);
  const auto size = static_cast<size_t>(kernel.group_size);
  GridLaunch launch{step.configuration, cl::Kernel(program, fmt::format("run_{}", number).c_str()),
                    kernel.groups * size, size, static_cast<size_t>(kernel.rounds)};
  // NVIDIA's drivers can report less than they launch, so there the launch itself decides.
  const size_t limit = launch.kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context_.device());
  if (size > limit && context_.info().cuda_capability == 0) {
    throw KernelFailure(step.configuration, fmt::format("needs {} work-items, but may have {}", size, limit),
                        static_cast<int64_t>(limit));
  }

  cl_uint index = 0;
  const auto pass = [&](ValueId value) {
    const Location location = locate(value);
    launch.kernel.setArg(index++, location.buffer);
    launch.kernel.setArg(index++, static_cast<cl_ulong>(location.offset));
  };
  pass(step.region.root);
  for (const ValueId input : step.region.inputs) pass(input);
  launch.kernel.setArg(index++, status);
  if (!table.empty()) {
    launch.table = context_.upload(std::as_bytes(std::span(table)));
    launch.kernel.setArg(index, launch.table);
  }
  return launch;
}

}  // namespace infer
