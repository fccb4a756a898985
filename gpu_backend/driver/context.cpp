#include "gpu_backend/driver/context.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "gpu_backend/driver/hash.hpp"
#include "graph/data/shape.hpp"

namespace infer {
namespace {

/// OpenCL has no empty buffers, and a kernel may fetch the whole of a last, partial block of 64 floats.
constexpr int64_t kSlack = 256;
constexpr unsigned kMostCopyThreads = 7;
constexpr size_t kMostRecentPrograms = 16;

/// The system cannot page pinned memory out.
int64_t most_pinned_bytes() { return std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8, int64_t{4} << 30); }

std::string build_options(const cl::Device& device, const DeviceInfo& info) {
  // Without -w, some drivers print their warnings to the terminal. Exact division keeps a quotient's ties and floors.
  const bool divides_exactly =
      (device.getInfo<CL_DEVICE_SINGLE_FP_CONFIG>() & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  const std::string options = divides_exactly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  // Only OpenCL C 3.0 has the dot products of bytes. NVIDIA's come from PTX.
  const bool has_dot_products =
      device.getInfo<CL_DEVICE_EXTENSIONS>().find("cl_khr_integer_dot_product") != std::string::npos &&
      device.getInfo<CL_DEVICE_VERSION>().starts_with("OpenCL 3") && info.cuda_capability == 0;
  return has_dot_products ? options + " -cl-std=CL3.0" : options;
}

std::string binary_of(const cl::Program& program) {
  const auto bytes = program.getInfo<CL_PROGRAM_BINARIES>().at(0);
  return {bytes.begin(), bytes.end()};
}

}  // namespace

Context::Context(DeviceInfo info, const cl::Device& device, ProgramCache cache)
    : info_(std::move(info)),
      device_(device),
      context_(device),
      queue_(context_, device),
      queues_(context_, device),
      spare_buffers_(info_.memory_bytes / 32),
      pinned_(std::make_shared<PinnedPool>(cl::CommandQueue(context_, device), most_pinned_bytes())),
      copy_threads_(std::min(std::thread::hardware_concurrency() / 2, kMostCopyThreads)),
      cache_(std::move(cache)) {}

cl::CommandQueue Context::profiling_queue() const { return {context_, device_, CL_QUEUE_PROFILING_ENABLE}; }

cl::Buffer Context::allocate(int64_t bytes) const {
  if (bytes > info_.largest_allocation) {
    throw OutOfMemory("a tensor needs {} bytes, but {} allocates at most {} at once", bytes, info_.name,
                      info_.largest_allocation);
  }
  return {context_, CL_MEM_READ_WRITE, static_cast<size_t>(std::min(bytes + kSlack, info_.largest_allocation))};
}

cl::Buffer Context::upload(std::span<const std::byte> bytes) const {
  cl::Buffer buffer = allocate(std::ssize(bytes));
  if (!bytes.empty()) queue_.enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes.size(), bytes.data());
  return buffer;
}

std::vector<Location> Context::allocate_together(std::span<const int64_t> sizes) const {
  constexpr int64_t kAlignment = 256;
  std::vector<Location> locations;
  while (locations.size() < sizes.size()) {
    const size_t first = locations.size();
    int64_t end = 0;
    for (const int64_t bytes : sizes.subspan(first)) {
      const int64_t start = round_up(end, kAlignment);
      if (end > 0 && start + bytes + kSlack > info_.largest_allocation) break;
      locations.push_back({.offset = start});
      end = start + bytes;
    }
    const cl::Buffer buffer = allocate(end);
    for (Location& location : std::span(locations).subspan(first)) location.buffer = buffer;
  }
  return locations;
}

std::shared_ptr<const void> Context::send(const cl::CommandQueue& queue, std::span<const std::byte> bytes,
                                          const Location& to) {
  if (bytes.empty()) return nullptr;
  const bool is_reachable = info_.shares_host_memory || pinned_->holds(bytes);
  const std::shared_ptr<std::byte> staging = is_reachable ? nullptr : pinned_->take(std::ssize(bytes));
  const auto write = [&](size_t offset, size_t size) {
    queue.enqueueWriteBuffer(to.buffer, CL_FALSE, to.offset + offset, size,
                             (staging ? staging.get() : bytes.data()) + offset);
    queue.flush();
  };
  try {
    staging ? copy_threads_.copy(bytes, staging.get(), write) : write(0, bytes.size());
  } catch (...) {
    clFinish(queue());
    throw;
  }
  return staging;
}

cl::Program Context::compiled(cl::Program program) const {
  try {
    program.build(build_options(device_, info_).c_str());
  } catch (const cl::BuildError&) {
    throw DeviceError("{} could not build a kernel:\n{:.4000}", info_.name,
                      program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  }
  return program;
}

cl::Program Context::from_binary(const std::string& binary) const {
  return translating_errors(
      [&] { return cl::Program(context_, {device_}, cl::Program::Binaries{{binary.begin(), binary.end()}}); });
}

std::string Context::key_of(const std::string& text) const {
  return fmt::format("{}\n{}\n{}\n{}\n{}", info_.platform, info_.name, info_.driver, build_options(device_, info_),
                     text);
}

Device::Answers Context::answer_once(const std::string& question, const std::set<std::string>& subjects,
                                     const Device::Inquiry& find_out) {
  const std::scoped_lock lock(answers_mutex_);
  const auto key_for = [&](const std::string& subject) { return key_of(fmt::format("{}: {}", question, subject)); };
  Device::Answers& known = answers_[question];
  std::set<std::string> unknown;
  for (const std::string& subject : subjects) {
    if (known.contains(subject)) continue;
    if (const std::optional<std::string> kept = cache_.find(key_for(subject))) {
      known[subject] = *kept;
    } else {
      unknown.insert(subject);
    }
  }
  if (!unknown.empty()) {
    const Device::Answers found = find_out(unknown);
    for (const std::string& subject : unknown) cache_.store(key_for(subject), known[subject] = found.at(subject));
  }
  Device::Answers answers;
  for (const std::string& subject : subjects) answers[subject] = known.at(subject);
  return answers;
}

cl::Program Context::build(const std::string& source, const Patch& patch) const {
  const std::string key = key_of(source);
  const std::string hash = hash_of(key);
  std::unique_lock lock(recent_mutex_);
  if (const auto found = std::ranges::find(recent_, hash, &std::pair<std::string, cl::Program>::first);
      found != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, found);
    return found->second;
  }
  lock.unlock();
  cl::Program program = load(key, source, patch);
  lock.lock();
  recent_.emplace_front(hash, program);
  if (recent_.size() > kMostRecentPrograms) recent_.pop_back();
  return program;
}

cl::Program Context::load(const std::string& key, const std::string& source, const Patch& patch) const {
  if (const std::optional<std::string> binary = cache_.find(key)) {
    try {
      return compiled(from_binary(*binary));
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a binary that the driver refuses is rebuilt.
    }
  }
  if (!patch) {
    cl::Program program = compiled(cl::Program(context_, source));
    if (cache_.is_enabled()) cache_.store(key, binary_of(program));
    return program;
  }
  // NVIDIA's driver compiles one source at a time, and meanwhile accepts no binary. One that it has accepted, it can
  // assemble while it compiles the next source.
  std::unique_lock turn(compiler_mutex_);
  const std::string binary = patch(binary_of(compiled(cl::Program(context_, source))));
  const cl::Program accepted = from_binary(binary);
  turn.unlock();
  cl::Program program = compiled(accepted);
  cache_.store(key, binary);
  return program;
}

}  // namespace infer
