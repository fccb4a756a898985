#include "tools/cli/process.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <new>
#include <string>
#include <string_view>

#include "tools/commands/status.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

/// Otherwise the next file to be opened would take a closed stream's number, and get what is printed. Writing to these
/// fails as it would have.
void occupy_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

[[noreturn]] void exit_for_lack_of_memory() {
  constexpr std::string_view kMessage =
      "error: out of memory, under this process's limit (ulimit -v or -d). Raise the limit, or try a smaller batch\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(static_cast<int>(Status::DeviceFailed));
}

/// Drivers abort when an allocation fails, or hang on a lock that the exception left held, so nothing is unwound.
void exit_when_memory_ends() {
  mallopt(M_ARENA_MAX, 1);  // Each thread's own arena would reserve 64 MiB.
  std::set_new_handler(exit_for_lack_of_memory);
  for (const int fault : {SIGABRT, SIGSEGV}) std::signal(fault, [](int) { exit_for_lack_of_memory(); });
}

/// PoCL lists no device unless it can write to its folder in the user's cache.
bool has_place_for_driver_cache() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  const bool is_named = cache != nullptr && *cache != '\0';
  if (std::getenv("POCL_CACHE_DIR") != nullptr || (!is_named && home == nullptr)) return true;
  fs::path folder = is_named ? fs::path(cache) : fs::path(home) / ".cache";
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure) return false;
  for (const char* part : {"pocl", "kcache"}) {
    if (fs::exists(folder / part, failure)) folder /= part;
  }
  return access(folder.c_str(), W_OK) == 0;
}

}  // namespace

Process::Process() : has_memory_limit_(is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA)) {
  occupy_closed_streams();
  if (has_memory_limit_) exit_when_memory_ends();
  // Otherwise PoCL compiles each kernel twice, for our cache and again for its first launch, and runs it no faster.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*overwrite=*/0);
  if (has_place_for_driver_cache()) return;
  std::error_code ignored;
  std::string folder = fs::temp_directory_path(ignored) / "infer-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return;
  driver_cache_ = folder;
  setenv("POCL_CACHE_DIR", folder.c_str(), /*overwrite=*/1);
}

Process::~Process() {
  std::error_code ignored;
  if (!driver_cache_.empty()) fs::remove_all(driver_cache_, ignored);
}

void Process::explain_device_failure() const {
  if (has_memory_limit_) {
    print_note("this process's memory is limited (ulimit -v or -d), which can keep a driver from loading or working");
  }
}

}  // namespace infer
