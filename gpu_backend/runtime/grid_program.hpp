#pragma once

#include <functional>
#include <vector>

#include "gpu_backend/configuration.hpp"
#include "gpu_backend/runtime/context.hpp"

namespace infer {

/// A grid kernel with its arguments set.
struct GridLaunch {
  cl::Kernel kernel;
  cl::NDRange global;
  cl::NDRange local;

  void enqueue(const cl::CommandQueue& queue, cl::Event* event = nullptr) const {
    queue.enqueueNDRangeKernel(kernel, cl::NullRange, global, local, nullptr, event);
  }
};

/// Many grid kernels, built as one program.
class GridProgram {
 public:
  GridProgram(const Context& context, const KernelOptions& options, const std::vector<const GridKernel*>& kernels);

  /// `kernel` is one of those that the program was made of, and `region` its region.
  GridLaunch bind(const GridKernel& kernel, const Region& region, const std::function<Location(ValueId)>& locate,
                  const cl::Buffer& status);

 private:
  SnippetSet snippets_;
  cl::Program program_;
};

}  // namespace infer
