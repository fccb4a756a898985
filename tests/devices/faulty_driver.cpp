// A layer for the OpenCL loader (OPENCL_LAYERS) that makes a sound driver fail, or report other limits. These
// environment variables say how:
//
//   FAULT_CALL=NAME:N        The Nth call of that function fails, counting from 1, and writes "injected" to stderr.
//   FAULT_SOURCE=TEXT        A program that holds the text does not build.
//   FAULT_MISCOMPILE=TEXT    Wherever a program holds the text, its plus becomes a minus.
//   FAULT_SLOW_BUILD=MS      Each source takes so much longer.
//   FAULT_GPU=1              The device claims to be a GPU.
//   FAULT_LAUNCH=N           A launch with work-groups of N fails.
//   FAULT_KERNEL_GROUP=N     No kernel takes more than N work-items, although the device claims to.
//   FAULT_ALLOCATION=BYTES   The largest allocation.
//   FAULT_MEMORY=BYTES       The device's memory.
//   FAULT_DRIVER=CHARACTER   The driver's version starts with this.
//   FAULT_VERSION=TEXT       The device's version of OpenCL starts with this.
//   FAULT_NAME=TEXT          The device's name starts with this.
//   FAULT_EMPTY_PLATFORM=1   A platform without devices comes first.
//   FAULT_TIMEOUT=N          The Nth read of small outputs gives zeros, behind the status that a kernel timed out.
//   FAULT_TRACE=1            Nothing fails, but each source, buffer and read from the device is a line on stderr.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <tuple>
#include <type_traits>

namespace {

// NOLINTBEGIN(*-non-const-global-variables): the loader passes its layers no context.
const cl_icd_dispatch* driver;
cl_icd_dispatch layer;
int calls_left;
size_t output_reads;
// NOLINTEND(*-non-const-global-variables)

std::string fault(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Zero if the variable is not set.
size_t amount(const char* name) { return std::strtoull(fault(name).c_str(), nullptr, 10); }

/// A function that makes an object gives its status through its last parameter.
template <class Result, class... Parameters>
Result failure(cl_int status, Parameters... arguments) {
  if constexpr (std::is_pointer_v<Result>) {
    if (cl_int* report = std::get<sizeof...(Parameters) - 1>(std::tuple(arguments...))) *report = status;
    return nullptr;
  } else {
    return status;
  }
}

template <auto function, class Result, class... Parameters>
Result fail_in_turn(Parameters... arguments) {
  if (--calls_left != 0) return (driver->*function)(arguments...);
  std::fputs("injected\n", stderr);
  return failure<Result>(CL_OUT_OF_HOST_MEMORY, arguments...);
}

template <auto function>
void offer_failure(const std::string& name) {
  const std::string request = fault("FAULT_CALL");
  if (!request.starts_with(name + ":")) return;
  calls_left = std::stoi(request.substr(name.size() + 1));
  layer.*function = fail_in_turn<function>;
}

void trace(const char* event, size_t bytes) {
  if (amount("FAULT_TRACE") != 0) std::fputs((event + (" " + std::to_string(bytes)) + "\n").c_str(), stderr);
}

cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void* data,
                   cl_uint waits, const cl_event* waited, cl_event* event) {
  trace("read", size);
  const cl_int status = driver->clEnqueueReadBuffer(queue, buffer, blocks, offset, size, data, waits, waited, event);
  constexpr size_t kStatusBytes = 256;
  if (offset == 0 && size > kStatusBytes && ++output_reads == amount("FAULT_TIMEOUT")) {
    driver->clFinish(queue);
    std::fputs("injected\n", stderr);
    std::memset(data, 0, size);
    *static_cast<cl_uint*>(data) = 1;
  }
  return status;
}

cl_program create_program(cl_context context, cl_uint count, const char** texts, const size_t* lengths,
                          cl_int* status) {
  trace("source", std::strlen(texts[0]));
  std::this_thread::sleep_for(std::chrono::milliseconds(amount("FAULT_SLOW_BUILD")));
  const std::string unbuildable = fault("FAULT_SOURCE");
  const char* nonsense = "#error injected";
  if (!unbuildable.empty() && std::string(texts[0]).find(unbuildable) != std::string::npos) {
    return driver->clCreateProgramWithSource(context, 1, &nonsense, nullptr, status);
  }
  if (const std::string sound = fault("FAULT_MISCOMPILE"); !sound.empty()) {
    std::string source = texts[0];
    for (size_t at = source.find(sound); at != std::string::npos; at = source.find(sound))
      source[at + sound.find('+')] = '-';
    const char* text = source.c_str();
    return driver->clCreateProgramWithSource(context, 1, &text, nullptr, status);
  }
  return driver->clCreateProgramWithSource(context, count, texts, lengths, status);
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t* offset, const size_t* global,
              const size_t* local, cl_uint waits, const cl_event* waited, cl_event* event) {
  const size_t limit = amount("FAULT_KERNEL_GROUP");
  if (local != nullptr && limit != 0 && local[0] > limit) return CL_INVALID_WORK_GROUP_SIZE;
  if (local != nullptr && local[0] == amount("FAULT_LAUNCH")) return CL_OUT_OF_RESOURCES;
  return driver->clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, waits, waited, event);
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* data, cl_int* status) {
  trace("buffer", size);
  const size_t limit = amount("FAULT_ALLOCATION");
  if (limit != 0 && size > limit) return failure<cl_mem>(CL_INVALID_BUFFER_SIZE, status);
  return driver->clCreateBuffer(context, flags, size, data, status);
}

void override_size(void* value, const char* name) {
  if (value != nullptr && amount(name) != 0) *static_cast<size_t*>(value) = amount(name);
}

cl_int describe_kernel(cl_kernel kernel, cl_device_id device, cl_uint name, size_t size, void* value, size_t* used) {
  const cl_int status = driver->clGetKernelWorkGroupInfo(kernel, device, name, size, value, used);
  if (name == CL_KERNEL_WORK_GROUP_SIZE) override_size(value, "FAULT_KERNEL_GROUP");
  return status;
}

cl_int describe_device(cl_device_id device, cl_uint name, size_t size, void* value, size_t* used) {
  const cl_int status = driver->clGetDeviceInfo(device, name, size, value, used);
  if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE) override_size(value, "FAULT_ALLOCATION");
  if (name == CL_DEVICE_GLOBAL_MEM_SIZE) override_size(value, "FAULT_MEMORY");
  if (name == CL_DEVICE_TYPE && value != nullptr && amount("FAULT_GPU") != 0)
    *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  const auto overwrite = [&](const char* variable) {
    if (value != nullptr) fault(variable).copy(static_cast<char*>(value), size - 1);
  };
  if (name == CL_DRIVER_VERSION) overwrite("FAULT_DRIVER");
  if (name == CL_DEVICE_VERSION) overwrite("FAULT_VERSION");
  if (name == CL_DEVICE_NAME) overwrite("FAULT_NAME");
  return status;
}

// The empty platform is the null one.
cl_int list_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  if (platforms == nullptr) {
    const cl_int status = driver->clGetPlatformIDs(0, nullptr, count);
    ++*count;
    return status;
  }
  platforms[0] = nullptr;
  return driver->clGetPlatformIDs(room - 1, platforms + 1, nullptr);
}

cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* devices, cl_uint* count) {
  return platform == nullptr ? CL_DEVICE_NOT_FOUND : driver->clGetDeviceIDs(platform, type, room, devices, count);
}

}  // namespace

// NOLINTBEGIN(readability-*): the loader's names.
cl_int clGetLayerInfo(cl_layer_info name, size_t /*size*/, void* value, size_t* used) {
  if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (value != nullptr) *static_cast<cl_layer_api_version*>(value) = CL_LAYER_API_VERSION_100;
  if (used != nullptr) *used = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* below, cl_uint* our_entries, const cl_icd_dispatch** ours) {
  driver = below;
  layer.clCreateProgramWithSource = create_program;
  layer.clEnqueueNDRangeKernel = launch;
  layer.clCreateBuffer = create_buffer;
  layer.clEnqueueReadBuffer = read_buffer;
  layer.clGetKernelWorkGroupInfo = describe_kernel;
  layer.clGetDeviceInfo = describe_device;
  if (amount("FAULT_EMPTY_PLATFORM") != 0) {
    layer.clGetPlatformIDs = list_platforms;
    layer.clGetDeviceIDs = list_devices;
  }

#define OFFER_FAILURE(function) offer_failure<&cl_icd_dispatch::function>(#function)
  OFFER_FAILURE(clBuildProgram);
  OFFER_FAILURE(clCreateBuffer);
  OFFER_FAILURE(clCreateCommandQueue);
  OFFER_FAILURE(clCreateContext);
  OFFER_FAILURE(clCreateKernel);
  OFFER_FAILURE(clCreateProgramWithBinary);
  OFFER_FAILURE(clEnqueueFillBuffer);
  OFFER_FAILURE(clEnqueueMapBuffer);
  OFFER_FAILURE(clEnqueueNDRangeKernel);
  OFFER_FAILURE(clEnqueueReadBuffer);
  OFFER_FAILURE(clEnqueueWriteBuffer);
  OFFER_FAILURE(clFinish);
  OFFER_FAILURE(clGetDeviceIDs);
  OFFER_FAILURE(clGetKernelWorkGroupInfo);
  OFFER_FAILURE(clSetKernelArg);

  *our_entries = std::min<cl_uint>(entries, sizeof layer / sizeof(void*));
  *ours = &layer;
  return CL_SUCCESS;
}
// NOLINTEND(readability-*)
