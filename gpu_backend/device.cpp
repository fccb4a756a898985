#include "gpu_backend/device.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <map>
#include <mutex>
#include <tuple>

#include "gpu_backend/driver/context.hpp"

namespace infer {
namespace {

using Kind = DeviceInfo::Kind;

std::atomic<bool>& fork_mark() {
  static std::atomic<bool> mark = false;
  return mark;
}

std::vector<cl::Device> devices_of(const cl::Platform& platform) {
  std::vector<cl::Device> devices;
  try {
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
  } catch (const cl::Error&) {  // NOLINT(bugprone-empty-catch): a driver without its hardware is no reason to stop.
  }
  return devices;
}

/// NVIDIA's containers hold its driver but do not register it. A loader only lists platforms, and forwards every other
/// call through the object's own table, so a platform from the driver itself works with any loader.
std::optional<cl::Platform> unregistered_nvidia_platform() {
  void* const driver = dlopen("libnvidia-opencl.so.1", RTLD_NOW | RTLD_LOCAL);
  if (driver == nullptr) return std::nullopt;
  // NOLINTBEGIN(*-reinterpret-cast): how a function is taken from a library.
  const auto look_up = reinterpret_cast<void* (*)(const char*)>(dlsym(driver, "clGetExtensionFunctionAddress"));
  if (look_up == nullptr) return std::nullopt;
  const auto list = reinterpret_cast<cl_int (*)(cl_uint, cl_platform_id*, cl_uint*)>(look_up("clIcdGetPlatformIDsKHR"));
  // NOLINTEND(*-reinterpret-cast)
  cl_platform_id platform = nullptr;
  cl_uint count = 0;
  if (list == nullptr || list(1, &platform, &count) != CL_SUCCESS || count == 0) return std::nullopt;
  return cl::Platform(platform);
}

std::vector<cl::Device> all_devices() {
  refuse_fork();
  [[maybe_unused]] static const int kWatch = pthread_atfork(nullptr, nullptr, [] { fork_mark() = true; });
  // Some drivers start up in the first call, and list nothing for a thread that comes meanwhile.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::vector<cl::Platform> platforms;
  try {
    cl::Platform::get(&platforms);
  } catch (const cl::Error&) {  // NOLINT(bugprone-empty-catch): loaders report an empty list as an error.
  }
  if (const auto nvidia = unregistered_nvidia_platform();
      nvidia && std::ranges::none_of(platforms, [&](const cl::Platform& known) { return known() == (*nvidia)(); })) {
    platforms.push_back(*nvidia);
  }
  std::vector<cl::Device> devices;
  for (const cl::Platform& platform : platforms) std::ranges::copy(devices_of(platform), std::back_inserter(devices));
  return devices;
}

std::string flaw_of(const cl::Device& device) {
  // "OpenCL", the version, and then whatever the maker likes.
  const std::string version = device.getInfo<CL_DEVICE_VERSION>();
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    return fmt::format("its driver has only {}, and 1.2 is needed", version.substr(0, version.find('.') + 2));
  }
  if (device.getInfo<CL_DEVICE_NAME>().starts_with("llvmpipe")) {
    return "it ends a kernel's loops after 65,535 rounds, which gives wrong results";
  }
  return "";
}

/// The number that an environment variable has after its prefix, if it is set.
std::optional<int> requested_number(const char* variable, std::string_view prefix) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing here sets any.
  if (value == nullptr || *value == 0) return std::nullopt;
  const std::string_view text = value;
  int number = 0;
  const char* const end = text.data() + text.size();
  if (!text.starts_with(prefix) || std::from_chars(value + prefix.size(), end, number).ptr != end || number <= 0) {
    throw UsageError("{} is \"{}\", but should look like {}86", variable, text, prefix);
  }
  return number;
}

void imitate_older_gpu(DeviceInfo& info) {
  if (const std::optional<int> capability = requested_number("INFER_ARCHITECTURE", "sm_")) {
    // Hopper's instructions are the only ones that later GPUs lack.
    if (*capability > info.cuda_capability || (*capability == 90 && info.cuda_capability != 90)) {
      throw UsageError("INFER_ARCHITECTURE asks for sm_{}, whose instructions {} (sm_{}) lacks", *capability, info.name,
                       info.cuda_capability);
    }
    info.cuda_capability = *capability;
  }
  info.compute_units =
      std::min<int64_t>(info.compute_units, requested_number("INFER_MULTIPROCESSORS", "").value_or(INT_MAX));
}

DeviceInfo describe(const cl::Device& device, int index) {
  const cl_device_type type = device.getInfo<CL_DEVICE_TYPE>();
  const std::string extensions = device.getInfo<CL_DEVICE_EXTENSIONS>();
  DeviceInfo info{
      .index = index,
      .name = device.getInfo<CL_DEVICE_NAME>(),
      .platform = cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>(),
      .driver = device.getInfo<CL_DRIVER_VERSION>(),
      .compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
      .clock_mhz = device.getInfo<CL_DEVICE_MAX_CLOCK_FREQUENCY>(),
      .memory_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()),
      .largest_allocation = static_cast<int64_t>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
      .local_memory_bytes = static_cast<int64_t>(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
      .largest_work_group = static_cast<int64_t>(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>()),
      .shares_host_memory = device.getInfo<CL_DEVICE_HOST_UNIFIED_MEMORY>() == CL_TRUE,
      .has_doubles = extensions.find("cl_khr_fp64") != std::string::npos,
      .has_halves = extensions.find("cl_khr_fp16") != std::string::npos,
      .has_intel_sub_groups = extensions.find("cl_intel_required_subgroup_size") != std::string::npos,
      .flaw = flaw_of(device),
  };
  if ((type & CL_DEVICE_TYPE_CPU) != 0) info.kind = Kind::Cpu;
  if ((type & CL_DEVICE_TYPE_GPU) != 0) info.kind = Kind::Gpu;
  if (extensions.find("cl_nv_device_attribute_query") != std::string::npos) {
    info.cuda_capability = static_cast<int>(device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>() * 10 +
                                            device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV>());
    imitate_older_gpu(info);
  }
  return info;
}

bool matches(const DeviceInfo& device, std::string_view request) {
  const auto same_letter = [](unsigned char left, unsigned char right) {
    return std::tolower(left) == std::tolower(right);
  };
  if (request.empty()) return true;
  if (std::ranges::equal(request, std::string_view("gpu"), same_letter)) return device.kind == Kind::Gpu;
  if (std::ranges::equal(request, std::string_view("cpu"), same_letter)) return device.kind == Kind::Cpu;
  if (request.size() <= 2 && request.find_first_not_of("0123456789") == std::string_view::npos) {
    return request == std::to_string(device.index);
  }
  return !std::ranges::search(device.name, request, same_letter).empty() ||
         !std::ranges::search(device.platform, request, same_letter).empty();
}

/// A GPU with memory of its own beats a built-in one, whose many small compute units would otherwise win.
auto strength(const DeviceInfo& device) {
  return std::tuple(device.flaw.empty(), device.kind == Kind::Gpu, device.kind == Kind::Cpu, !device.shares_host_memory,
                    device.compute_units * device.clock_mhz);
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  return translating_errors([] {
    std::vector<DeviceInfo> devices;
    for (const cl::Device& device : all_devices())
      devices.push_back(describe(device, static_cast<int>(devices.size())));
    return devices;
  });
}

DeviceInfo choose_device(const std::vector<DeviceInfo>& devices, std::string_view request) {
  constexpr std::string_view kAdvice =
      "Install your GPU's OpenCL driver (nvidia-opencl-icd, intel-opencl-icd, or ROCm's for AMD), or pocl-opencl-icd "
      "to "
      "run on the CPU.";
  if (devices.empty()) throw DeviceError("there is no OpenCL device. {}", kAdvice);
  std::vector<DeviceInfo> candidates = devices;
  std::erase_if(candidates, [&](const DeviceInfo& device) { return !matches(device, request); });
  if (candidates.empty()) {
    std::string choices;
    for (const DeviceInfo& device : devices) choices += fmt::format("\n  {}: {}", device.index, device.name);
    throw DeviceError("no OpenCL device matches \"{}\". The devices are:{}", request, choices);
  }
  DeviceInfo best = std::ranges::max(candidates, {}, strength);
  if (!best.flaw.empty()) throw DeviceError("{} cannot be used: {}. {}", best.name, best.flaw, kAdvice);
  return best;
}

bool is_forked() { return fork_mark(); }

void refuse_fork() {
  if (!is_forked()) return;
  throw DeviceError(
      "this process was forked after OpenCL had started, which no driver survives. Spawn the process instead, or fork "
      "before the first use of a device");
}

Device::Device(const DeviceInfo& info, const std::optional<std::filesystem::path>& cache_folder)
    : context_(translating_errors([&] {
        const std::vector<cl::Device> devices = all_devices();
        if (info.index >= std::ssize(devices) || devices[info.index].getInfo<CL_DEVICE_NAME>() != info.name) {
          throw DeviceError("the driver no longer lists {}", info.name);
        }
        return std::make_shared<Context>(info, devices[info.index], ProgramCache(cache_folder));
      })) {}

Device Device::shared(const DeviceInfo& info, const std::optional<std::filesystem::path>& cache_folder) {
  static std::mutex mutex;
  static std::map<std::pair<int, std::optional<std::filesystem::path>>, std::weak_ptr<Context>> open;
  const std::scoped_lock lock(mutex);
  std::erase_if(open, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Context>& known = open[{info.index, cache_folder}];
  if (std::shared_ptr<Context> context = known.lock()) return Device(std::move(context));
  Device device(info, cache_folder);
  known = device.context_;
  return device;
}

std::shared_ptr<std::byte> Device::allocate_for_copies(int64_t bytes) const {
  return context_->pinned().take_or_allocate(bytes);
}

Device::Answers Device::answer_once(const std::string& question, const std::set<std::string>& subjects,
                                    const Inquiry& find_out) const {
  return context_->answer_once(question, subjects, find_out);
}

const ProgramCache& Device::cache() const { return context_->cache(); }
const DeviceInfo& Device::info() const { return context_->info(); }

}  // namespace infer
