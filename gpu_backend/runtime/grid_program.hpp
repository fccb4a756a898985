#pragma once

#include <functional>
#include <string>

#include "gpu_backend/runtime/context.hpp"
#include "gpu_backend/runtime/steps.hpp"

// Where the device refuses one kernel, to build it or to launch it, these throw a KernelFailure.

namespace infer {

/// A grid kernel with its arguments set.
struct GridLaunch {
  std::string configuration;
  cl::Kernel kernel;
  cl::NDRange global;
  cl::NDRange local;

  void enqueue(const cl::CommandQueue& queue, cl::Event* event = nullptr) const;
};

/// The grid kernels among some steps, built as one program.
class GridProgram {
 public:
  GridProgram(const Context& context, const KernelOptions& options, const Steps& steps);

  /// `step` is one of those that the program was made of.
  GridLaunch bind(const Step& step, const std::function<Location(ValueId)>& locate, const cl::Buffer& status);

 private:
  const Context& context_;
  SnippetSet snippets_;
  cl::Program program_;
};

}  // namespace infer
