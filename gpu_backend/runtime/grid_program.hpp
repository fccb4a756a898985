#pragma once

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "gpu_backend/driver/context.hpp"
#include "gpu_backend/runtime/steps.hpp"

// Where the device refuses one kernel, to build it or to launch it, these throw a KernelFailure.

namespace infer {

/// A grid kernel with its arguments. Both setters must come before the first `enqueue`.
class GridLaunch {
 public:
  /// The step outlives it.
  GridLaunch(const Step& step, cl::Kernel kernel) : step_(&step), kernel_(std::move(kernel)) {}

  void set_places(const std::function<Location(ValueId)>& locate, const cl::Buffer& status);
  void set_sizes(SymbolValues values);
  void enqueue(const cl::CommandQueue& queue, cl::Event* event = nullptr) const;

 private:
  const Step* step_;
  cl::Kernel kernel_;
  size_t groups_ = 0;
  size_t rounds_ = 0;
};

/// A kernel in a built program.
struct BuiltKernel {
  cl::Program program;
  int number;
};

/// The grid kernels that have been built for a model, and that some plan still has.
using KernelLibrary = std::map<Snippet, std::weak_ptr<const BuiltKernel>>;

/// The grid kernels among some steps. Unless the library has them all, they are built as one program and added to it.
class GridProgram {
 public:
  GridProgram(const Context& context, const KernelOptions& options, const Steps& steps, KernelLibrary& library);

  /// `step` is one of those that the program was made of.
  GridLaunch launch_of(const Step& step) const;

 private:
  const Context& context_;
  std::map<const Step*, std::shared_ptr<const BuiltKernel>> kernels_;
};

}  // namespace infer
