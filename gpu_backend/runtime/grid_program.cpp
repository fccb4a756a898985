#include "gpu_backend/runtime/grid_program.hpp"

namespace infer {

GridProgram::GridProgram(const Context& context, const KernelOptions& options,
                         const std::vector<const GridKernel*>& kernels) {
  for (const GridKernel* kernel : kernels) snippets_.add(kernel->snippet);
  if (!kernels.empty()) program_ = context.build(prelude(has_ptx(context.info(), options)) + snippets_.text());
}

GridLaunch GridProgram::bind(const GridKernel& kernel, const Region& region,
                             const std::function<Location(ValueId)>& locate, const cl::Buffer& status) {
  const auto size = static_cast<size_t>(kernel.group_size);
  GridLaunch launch{cl::Kernel(program_, fmt::format("run_{}", snippets_.add(kernel.snippet)).c_str()),
                    kernel.groups * size, size};
  cl_uint index = 0;
  const auto pass = [&](ValueId value) {
    const Location location = locate(value);
    launch.kernel.setArg(index++, location.buffer);
    launch.kernel.setArg(index++, static_cast<cl_ulong>(location.offset));
  };
  pass(region.root);
  for (const ValueId input : region.inputs) pass(input);
  launch.kernel.setArg(index, status);
  return launch;
}

}  // namespace infer
