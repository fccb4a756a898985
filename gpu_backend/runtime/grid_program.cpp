#include "gpu_backend/runtime/grid_program.hpp"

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

void GridLaunch::enqueue(const cl::CommandQueue& queue, cl::Event* event) const {
  try {
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, global, local, nullptr, event);
  } catch (const cl::Error& error) {
    if (error.err() != CL_OUT_OF_RESOURCES && error.err() != CL_INVALID_WORK_GROUP_SIZE) throw;
    throw KernelFailure(configuration, fmt::format("could not be launched (OpenCL error {})", error.err()));
  }
}

GridProgram::GridProgram(const Context& context, const KernelOptions& options, const Steps& steps) : context_(context) {
  for_grid_kernels(steps, [&](const Step&, const GridKernel& kernel) { snippets_.add(kernel.snippet); });
  if (snippets_.size() == 0) return;
  const std::string start = prelude(has_ptx(context.info(), options));
  try {
    program_ = context.build(start + snippets_.text());
  } catch (const DeviceError&) {
    blame_configuration(context, start, steps);
    throw;
  }
}

GridLaunch GridProgram::bind(const Step& step, const std::function<Location(ValueId)>& locate,
                             const cl::Buffer& status) {
  const auto& kernel = std::get<GridKernel>(step.kernel);
  const auto size = static_cast<size_t>(kernel.group_size);
  GridLaunch launch{step.configuration,
                    cl::Kernel(program_, fmt::format("run_{}", snippets_.add(kernel.snippet)).c_str()),
                    kernel.groups * size, size};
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
  launch.kernel.setArg(index, status);
  return launch;
}

}  // namespace infer
