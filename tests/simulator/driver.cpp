// An OpenCL driver whose one device is a simulated H100. It has the calls that infer makes, and each is done when it
// returns. A kernel's fault ends the process, so that no fallback can hide it.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <atomic>
#include <chrono>
#include <mutex>

#include "compiler.hpp"
#include "launch.hpp"

namespace simulator {
namespace {

const cl_icd_dispatch* dispatch_table();

}  // namespace

/// The loader reaches the driver through the first word of any handle.
struct Handle {
  const cl_icd_dispatch* dispatch = dispatch_table();
  int references = 1;
};

}  // namespace simulator

// NOLINTBEGIN(readability-identifier-naming): OpenCL's headers name them.
struct _cl_platform_id : simulator::Handle {};
struct _cl_device_id : simulator::Handle {};
struct _cl_context : simulator::Handle {};
struct _cl_command_queue : simulator::Handle {};

struct _cl_mem : simulator::Handle {
  simulator::Allocation allocation;
};

struct _cl_program : simulator::Handle {
  std::string source;
  std::string ptx;
  std::string log;
  std::shared_ptr<const simulator::Program> built;
};

struct _cl_kernel : simulator::Handle {
  std::shared_ptr<const simulator::Program> program;
  const simulator::Function& function;
  std::vector<std::byte> local_memory;
  size_t shared_bytes;
};

struct _cl_event : simulator::Handle {
  cl_ulong start;
  cl_ulong end;
};
// NOLINTEND(readability-identifier-naming)

namespace simulator {
namespace {

template <class Object>
Object* the() {
  static Object object;
  return &object;
}

template <class Object>
Object* made(Object* object, cl_int* status) {
  if (status != nullptr) *status = CL_SUCCESS;
  return object;
}

template <class Object>
cl_int retain(Object* object) {
  ++std::atomic_ref(object->references);
  return CL_SUCCESS;
}

template <class Object>
cl_int release(Object* object) {
  if (--std::atomic_ref(object->references) == 0) delete object;
  return CL_SUCCESS;
}

constexpr auto kSucceed = [](auto... /*unused*/) { return CL_SUCCESS; };

/// Where a query wants its answer.
struct Answer {
  size_t room;
  void* value;
  size_t* size;

  cl_int bytes(const void* data, size_t count) const {
    if (size != nullptr) *size = count;
    if (value != nullptr && room < count) return CL_INVALID_VALUE;
    if (value != nullptr) std::memcpy(value, data, count);
    return CL_SUCCESS;
  }
  cl_int text(const std::string& text) const { return bytes(text.c_str(), text.size() + 1); }
  template <class Number>
  cl_int number(Number number) const {
    return bytes(&number, sizeof number);  // NOLINT(bugprone-sizeof-expression): it may be a handle.
  }
};

template <class Object>
cl_int list_only(Object** objects, cl_uint* count) {
  if (objects != nullptr) *objects = the<Object>();
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

cl_int describe_platform(cl_platform_id /*platform*/, cl_uint name, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  if (name == CL_PLATFORM_EXTENSIONS) return answer.text("cl_khr_icd");
  return answer.text(name == CL_PLATFORM_VERSION ? "OpenCL 1.2 Simulator" : "Simulator");
}

cl_int describe_device(cl_device_id /*device*/, cl_uint name, size_t room, void* value, size_t* size) {
  static const std::map<cl_uint, std::string> kTexts{
      {CL_DEVICE_NAME, "Simulated H100"},
      {CL_DEVICE_VERSION, "OpenCL 1.2 Simulator"},
      {CL_DRIVER_VERSION, "1"},
      {CL_DEVICE_EXTENSIONS, "cl_khr_fp64 cl_nv_device_attribute_query"}};
  static const std::map<cl_uint, cl_uint> kWords{{CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, 9},
                                                 {CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, 0},
                                                 {CL_DEVICE_HOST_UNIFIED_MEMORY, CL_FALSE},
                                                 {CL_DEVICE_MAX_CLOCK_FREQUENCY, 1980},
                                                 {CL_DEVICE_MAX_COMPUTE_UNITS, 132}};
  static const std::map<cl_uint, cl_ulong> kLongs{{CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong{16} << 30},
                                                  {CL_DEVICE_LOCAL_MEM_SIZE, 48 << 10},
                                                  {CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong{4} << 30},
                                                  {CL_DEVICE_MAX_WORK_GROUP_SIZE, 1024},
                                                  {CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT},
                                                  {CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU}};
  const Answer answer{room, value, size};
  if (kTexts.contains(name)) return answer.text(kTexts.at(name));
  if (kWords.contains(name)) return answer.number(kWords.at(name));
  if (kLongs.contains(name)) return answer.number(kLongs.at(name));
  return name == CL_DEVICE_PLATFORM ? answer.number(the<_cl_platform_id>()) : CL_INVALID_VALUE;
}

cl_int describe_program(cl_program program, cl_uint name, size_t room, void* value, size_t* size) {
  const Answer answer{room, value, size};
  if (name == CL_PROGRAM_DEVICES) return answer.number(the<_cl_device_id>());
  if (name == CL_PROGRAM_BINARY_SIZES) return answer.number(program->ptx.size());
  if (name != CL_PROGRAM_BINARIES) return CL_INVALID_VALUE;
  std::ranges::copy(program->ptx, *static_cast<char**>(value));
  return CL_SUCCESS;
}

/// Carries out a command, and times it if there is an event.
cl_int perform(cl_event* event, const auto& command) {
  const auto now = [] { return static_cast<cl_ulong>(std::chrono::steady_clock::now().time_since_epoch().count()); };
  const cl_ulong start = now();
  try {
    command();
  } catch (const Fault& fault) {
    fmt::print(stderr, "simulator: {}\n", fault.what());
    std::abort();
  }
  if (event != nullptr) *event = new _cl_event{{}, start, now()};
  return CL_SUCCESS;
}

std::byte* bytes_of(cl_mem buffer, size_t offset, size_t count) {
  const std::span<std::byte> all = buffer->allocation.bytes();
  if (offset + count > all.size()) throw Fault("a command reaches byte {} of {}", offset + count, all.size());
  return all.data() + offset;
}

cl_int launch(cl_command_queue /*queue*/, cl_kernel kernel, cl_uint rank, const size_t* offset, const size_t* items,
              const size_t* group_size, cl_uint /*waits*/, const cl_event* /*waited*/, cl_event* event) {
  static std::mutex mutex;
  static std::mt19937 random;
  Launch launch{*kernel->program, kernel->function, kernel->local_memory, kernel->shared_bytes};
  for (cl_uint axis = 0; axis < rank; ++axis) {
    if (offset != nullptr) launch.offset[axis] = offset[axis];
    if (group_size != nullptr) launch.group_size[axis] = group_size[axis];
    if (items[axis] % launch.group_size[axis] != 0) return CL_INVALID_WORK_GROUP_SIZE;
    launch.groups[axis] = items[axis] / launch.group_size[axis];
  }
  const std::scoped_lock lock(mutex);
  return perform(event, [&] { run(launch, random); });
}

cl_int build(cl_program program) {
  try {
    if (program->ptx.empty()) program->ptx = compile(program->source);
  } catch (const Fault& fault) {
    program->log = fault.what();
    return CL_BUILD_PROGRAM_FAILURE;
  }
  return perform(nullptr, [&] { program->built = std::make_shared<Program>(program->ptx); });
}

cl_int set_argument(cl_kernel kernel, cl_uint which, size_t bytes, const void* value) {
  if (which >= kernel->function.parameters.size()) return CL_INVALID_ARG_INDEX;
  const Parameter& parameter = kernel->function.parameters[which];
  uint64_t address = 0;
  if (value == nullptr) {
    // A kernel may have one argument in shared memory.
    address = (kernel->program->module().shared_bytes + 15) / 16 * 16;
    kernel->shared_bytes = address + bytes;
  } else if (bytes != parameter.bytes) {
    return CL_INVALID_ARG_SIZE;
  } else if (const _cl_mem* buffer = parameter.is_pointer ? *static_cast<const cl_mem*>(value) : nullptr) {
    address = address_of(buffer->allocation.bytes().data());
  }
  std::memcpy(&kernel->local_memory[parameter.start], parameter.is_pointer ? &address : value, parameter.bytes);
  return CL_SUCCESS;
}

void add_device_calls(cl_icd_dispatch& table) {
  table.clGetPlatformInfo = describe_platform;
  table.clGetDeviceIDs = [](auto, auto, auto, auto devices, auto count) { return list_only(devices, count); };
  table.clGetDeviceInfo = describe_device;
  table.clRetainDevice = table.clReleaseDevice = kSucceed;
  table.clCreateContext = [](auto, auto, auto, auto, auto, auto status) { return made(the<_cl_context>(), status); };
  table.clRetainContext = table.clReleaseContext = kSucceed;
  table.clCreateCommandQueue = [](auto, auto, auto, auto status) { return made(the<_cl_command_queue>(), status); };
  table.clGetCommandQueueInfo = [](auto, auto name, auto... answer) {
    return name == CL_QUEUE_CONTEXT ? Answer{answer...}.number(the<_cl_context>()) : CL_INVALID_VALUE;
  };
  table.clRetainCommandQueue = table.clReleaseCommandQueue = table.clFlush = table.clFinish = kSucceed;
  table.clGetEventProfilingInfo = [](auto event, auto name, auto... answer) {
    return Answer{answer...}.number(name == CL_PROFILING_COMMAND_END ? event->end : event->start);
  };
  table.clReleaseEvent = release;
}

void add_buffer_calls(cl_icd_dispatch& table) {
  table.clCreateBuffer = [](auto, auto, auto bytes, auto, auto status) {
    return made(new _cl_mem{{}, Allocation(bytes)}, status);
  };
  table.clRetainMemObject = retain;
  table.clReleaseMemObject = release;
  table.clGetMemObjectInfo = [](auto buffer, auto name, auto... answer) {
    return name == CL_MEM_SIZE ? Answer{answer...}.number(buffer->allocation.bytes().size()) : CL_INVALID_VALUE;
  };
  table.clEnqueueReadBuffer = [](auto, auto from, auto, auto offset, auto bytes, auto to, auto, auto, auto event) {
    return perform(event, [&] { std::memcpy(to, bytes_of(from, offset, bytes), bytes); });
  };
  table.clEnqueueWriteBuffer = [](auto, auto to, auto, auto offset, auto bytes, auto from, auto, auto, auto event) {
    return perform(event, [&] { std::memcpy(bytes_of(to, offset, bytes), from, bytes); });
  };
  table.clEnqueueCopyBuffer = [](auto, auto from, auto to, auto start, auto offset, auto bytes, auto, auto,
                                 auto event) {
    return perform(event, [&] { std::memcpy(bytes_of(to, offset, bytes), bytes_of(from, start, bytes), bytes); });
  };
  table.clEnqueueFillBuffer = [](auto, auto to, auto pattern, auto size, auto offset, auto bytes, auto, auto,
                                 auto event) {
    return perform(event, [&] {
      for (size_t done = 0; done < bytes; done += size) std::memcpy(bytes_of(to, offset + done, size), pattern, size);
    });
  };
  table.clEnqueueMapBuffer = [](auto, auto buffer, auto, auto, auto offset, auto bytes, auto, auto, auto, auto status) {
    return made<void>(bytes_of(buffer, offset, bytes), status);
  };
  table.clEnqueueUnmapMemObject = kSucceed;
}

void add_program_calls(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = [](auto, auto, auto texts, auto, auto status) {
    return made(new _cl_program{.source = texts[0]}, status);
  };
  table.clCreateProgramWithBinary = [](auto, auto, auto, auto sizes, auto binaries, auto, auto status) {
    return made(new _cl_program{.ptx = {binaries[0], binaries[0] + sizes[0]}}, status);
  };
  table.clRetainProgram = retain;
  table.clReleaseProgram = release;
  table.clBuildProgram = [](auto program, auto... /*unused*/) { return build(program); };
  table.clGetProgramInfo = describe_program;
  table.clGetProgramBuildInfo = [](auto program, auto, auto, auto... answer) {
    return Answer{answer...}.text(program->log);
  };
  table.clCreateKernel = [](auto program, auto name, auto status) {
    const Module& module = program->built->module();
    return made(new _cl_kernel{{},
                               program->built,
                               module.functions.at(name),
                               std::vector(module.local_bytes, kPoison),
                               module.shared_bytes},
                status);
  };
  table.clRetainKernel = retain;
  table.clReleaseKernel = release;
  table.clGetKernelWorkGroupInfo = [](auto, auto, auto name, auto... answer) {
    return name == CL_KERNEL_WORK_GROUP_SIZE ? Answer{answer...}.number(size_t{1024}) : CL_INVALID_VALUE;
  };
  table.clSetKernelArg = set_argument;
  table.clEnqueueNDRangeKernel = launch;
}

const cl_icd_dispatch* dispatch_table() {
  static const cl_icd_dispatch kTable = [] {
    cl_icd_dispatch table{};
    for (const auto add : {add_device_calls, add_buffer_calls, add_program_calls}) add(table);
    return table;
  }();
  return &kTable;
}

cl_int list_platforms(cl_uint /*room*/, cl_platform_id* platforms, cl_uint* count) {
  return list_only(platforms, count);
}

}  // namespace
}  // namespace simulator

// NOLINTNEXTLINE(readability-*): the loader's name.
extern "C" [[gnu::visibility("default")]] void* clGetExtensionFunctionAddress(const char* name) {
  if (std::string_view(name) == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(simulator::list_platforms);
  return std::string_view(name) == "clGetPlatformInfo" ? reinterpret_cast<void*>(simulator::describe_platform)
                                                       : nullptr;
}
