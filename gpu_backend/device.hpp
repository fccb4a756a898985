#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graph/error.hpp"

namespace infer {

/// Smaller inputs may still fit.
class OutOfMemory : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

struct DeviceInfo {
  enum class Kind { Gpu, Cpu, Other };

  int index = 0;  ///< Its place in list_devices().
  std::string name;
  std::string platform;
  std::string driver;
  Kind kind = Kind::Other;

  int64_t compute_units = 1;
  int64_t clock_mhz = 0;
  int64_t memory_bytes = 0;
  int64_t largest_allocation = 0;
  int64_t local_memory_bytes = 0;
  int64_t largest_work_group = 1;
  bool shares_host_memory = false;
  bool has_doubles = false;
  bool has_halves = false;            ///< As a type to compute with. Every device can load and store them.
  bool has_intel_sub_groups = false;  ///< With a size that a kernel can choose.
  /// NVIDIA's compute capability times ten (90 on Hopper); 0 on other devices.
  int cuda_capability = 0;
  bool runs_tiles = true;  ///< Until the tile machine has failed on it.
  std::string flaw;        ///< Why it cannot be used; empty if it can.
};

/// Every OpenCL device, those of an NVIDIA driver that is installed but not registered included.
std::vector<DeviceInfo> list_devices();

/// The device that `request` names: an index, "gpu", "cpu" or part of a name. An empty request gives the strongest
/// GPU, else a CPU device. Throws a DeviceError that says what to install, or what there is instead.
DeviceInfo choose_device(const std::vector<DeviceInfo>& devices, std::string_view request);

/// Whether this process was forked from one that had started the drivers. Their threads are then gone, and any call
/// to them can hang, even one that releases something.
bool is_forked();
/// Throws a DeviceError if so.
void refuse_fork();

class Context;
class ProgramCache;

/// An open device. Copies share it.
class Device {
 public:
  /// Built programs are kept under `cache_folder`, if there is one.
  Device(const DeviceInfo& info, const std::optional<std::filesystem::path>& cache_folder);

  /// The one that is open already with this folder, if any: opening a GPU takes half a second, and much memory.
  static Device shared(const DeviceInfo& info, const std::optional<std::filesystem::path>& cache_folder);

  /// Host memory that the device reads directly, or ordinary memory once too much of that is in use.
  std::shared_ptr<std::byte> allocate_for_copies(int64_t bytes) const;

  /// By subject.
  using Answers = std::map<std::string, std::string>;
  using Inquiry = std::function<Answers(const std::set<std::string>& subjects)>;
  /// What `find_out` said of each subject when it was first asked that question about this device and driver. It gets
  /// all the new subjects at once. The answers are kept with the built programs.
  Answers answer_once(const std::string& question, const std::set<std::string>& subjects,
                      const Inquiry& find_out) const;

  const ProgramCache& cache() const;
  const DeviceInfo& info() const;
  Context& context() const { return *context_; }

 private:
  explicit Device(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  std::shared_ptr<Context> context_;
};

}  // namespace infer
