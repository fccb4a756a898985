#pragma once

#include <functional>
#include <map>
#include <string>

#include "gpu_backend/codegen/lifting.hpp"
#include "gpu_backend/runtime/context.hpp"
#include "gpu_backend/runtime/steps.hpp"

// Where the device refuses one kernel, to build it or to launch it, these throw a KernelFailure.

namespace infer {

/// A grid kernel with its arguments set.
struct GridLaunch {
  std::string configuration;
  cl::Kernel kernel;
  size_t items;
  size_t group_size;
  size_t rounds;
  cl::Buffer table;  ///< Of its lifted numbers, if it has any.

  void enqueue(const cl::CommandQueue& queue, cl::Event* event = nullptr) const;
};

/// A kernel in a built program.
struct BuiltKernel {
  cl::Program program;
  int number;
};

/// The grid kernels that have been built for a model.
struct KernelLibrary {
  Lifter lifter;
  std::map<Snippet, BuiltKernel> kernels;
};

/// The grid kernels among some steps. Those that the library lacks are built as one program, and added to it.
class GridProgram {
 public:
  GridProgram(const Context& context, const KernelOptions& options, const Graph& graph, const Steps& steps,
              KernelLibrary& library);

  /// `step` is one of those that the program was made of.
  GridLaunch bind(const Step& step, const std::function<Location(ValueId)>& locate, const cl::Buffer& status) const;

 private:
  const Context& context_;
  std::map<const Step*, LiftedSnippet> snippets_;
  std::map<const Step*, BuiltKernel> kernels_;
};

}  // namespace infer
