#pragma once

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include "gpu_backend/device.hpp"

namespace infer {

/// Runs `body`, and turns a failed OpenCL call in it into a DeviceError.
template <class Body>
auto translating_errors(Body&& body) {
  try {
    return std::forward<Body>(body)();
  } catch (const cl::Error& error) {
    if (error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_OUT_OF_HOST_MEMORY) {
      throw OutOfMemory("the OpenCL call {} failed with error {}: out of memory", error.what(), error.err());
    }
    throw DeviceError("the OpenCL call {} failed with error {}", error.what(), error.err());
  }
}

template <class... Arguments>
void set_arguments(cl::Kernel& kernel, const Arguments&... arguments) {
  cl_uint index = 0;
  (kernel.setArg(index++, arguments), ...);
}

}  // namespace infer
