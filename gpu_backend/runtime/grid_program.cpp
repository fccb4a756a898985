#include "gpu_backend/runtime/grid_program.hpp"

#include <fmt/format.h>

#include <map>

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

/// Builds each configuration's kernels apart, and throws for the first that fails.
void blame_configuration(const Context& context, const std::string& prelude, const Steps& steps) {
  std::map<std::string, SnippetSet> programs;
  for_grid_kernels(
      steps, [&](const Step& step, const GridKernel& kernel) { programs[step.configuration].add(kernel.snippet); });
  for (const auto& [configuration, snippets] : programs) {
    try {
      context.build(prelude + snippets.text());
    } catch (const DeviceError& error) {
      throw KernelFailure(configuration, fmt::format("failed: {}", error.what()));
    }
  }
}

}  // namespace

void GridLaunch::set_places(const std::function<Location(ValueId)>& locate, const cl::Buffer& status) {
  cl_uint index = 0;
  const auto pass = [&](ValueId value) {
    const Location location = locate(value);
    kernel_.setArg(index++, location.buffer);
    kernel_.setArg(index++, static_cast<cl_ulong>(location.offset));
  };
  pass(step_->region.root);
  for (const ValueId input : step_->region.inputs) pass(input);
  kernel_.setArg(index, status);
}

void GridLaunch::set_sizes(SymbolValues values) {
  const auto& kernel = std::get<GridKernel>(step_->kernel);
  // They follow a buffer and an offset for each pointer, and the status.
  auto index = static_cast<cl_uint>(2 * (1 + step_->region.inputs.size()) + 1);
  for (const int symbol : kernel.snippet.symbols) kernel_.setArg(index++, static_cast<cl_uint>(values[symbol]));
  for (const cl_uint number : kernel.snippet.numbers) kernel_.setArg(index++, number);
  groups_ = kernel.groups.at(values);
  rounds_ = kernel.rounds.at(values);
}

void GridLaunch::enqueue(const cl::CommandQueue& queue, cl::Event* event) const {
  const auto& kernel = std::get<GridKernel>(step_->kernel);
  const auto size = static_cast<size_t>(kernel.group_size);
  try {
    for (size_t round = 0; round < rounds_; ++round) {
      // Some drivers build a kernel a second time once it has an offset.
      const cl::NDRange offset = rounds_ == 1 ? cl::NullRange : cl::NDRange(0, round);
      queue.enqueueNDRangeKernel(kernel_, offset, {groups_ * size, 1}, {size, 1}, nullptr, event);
    }
  } catch (const cl::Error& error) {
    if (error.err() != CL_OUT_OF_RESOURCES && error.err() != CL_INVALID_WORK_GROUP_SIZE) throw;
    throw KernelFailure(step_->configuration, fmt::format("could not be launched (OpenCL error {})", error.err()));
  }
}

GridProgram::GridProgram(const Context& context, const KernelOptions& options, const Steps& steps,
                         KernelLibrary& library)
    : context_(context) {
  std::erase_if(library, [](const auto& entry) { return entry.second.expired(); });
  // A program of only the missing kernels would differ with what ran before, and so would seldom be found in the cache.
  SnippetSet all;
  bool is_built = true;
  for_grid_kernels(steps, [&](const Step& step, const GridKernel& kernel) {
    all.add(kernel.snippet);
    if (const auto known = library.find(kernel.snippet); known != library.end()) kernels_[&step] = known->second.lock();
    is_built = is_built && kernels_[&step] != nullptr;
  });
  if (is_built) return;
  const std::string start = prelude(ptx_capability(context.info(), options));
  try {
    const cl::Program program = context.build(start + all.text());
    std::vector<std::shared_ptr<const BuiltKernel>> built(all.size());
    for (const auto& [snippet, number] : all.numbers()) {
      library[snippet] = built[number] = std::make_shared<const BuiltKernel>(BuiltKernel{program, number});
    }
    for_grid_kernels(steps, [&](const Step& step, const GridKernel& kernel) {
      kernels_[&step] = built[all.numbers().at(kernel.snippet)];
    });
  } catch (const DeviceError&) {
    blame_configuration(context, start, steps);
    throw;
  }
}

GridLaunch GridProgram::launch_of(const Step& step) const {
  const auto& [program, number] = *kernels_.at(&step);
  const cl::Kernel kernel(program, fmt::format("run_{}", number).c_str());
  const auto size = static_cast<size_t>(std::get<GridKernel>(step.kernel).group_size);
  // NVIDIA's drivers can report less than they launch, so there the launch itself decides.
  const size_t limit = kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context_.device());
  if (size > limit && context_.info().cuda_capability == 0) {
    throw KernelFailure(step.configuration, fmt::format("needs {} work-items, but may have {}", size, limit),
                        static_cast<int64_t>(limit));
  }
  return {step, kernel};
}

}  // namespace infer
