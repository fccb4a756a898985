#include <csignal>
#include <cstdlib>

#include "tools/cli/command_line.hpp"
#include "tools/cli/process.hpp"
#include "tools/terminal/terminal.hpp"

// Takes the place of the C library's, which lets only one handler see the signal. A driver's LLVM puts its own in front
// of the one that `Process` sets under a limit on memory, and restores that as it returns.
extern "C" [[gnu::visibility("default")]] void abort() noexcept {
  std::raise(SIGABRT);
  std::raise(SIGABRT);
  std::signal(SIGABRT, SIG_DFL);
  std::raise(SIGABRT);
  std::_Exit(128 + SIGABRT);  // This thread blocks the signal.
}

int main(int count, char** arguments) {
  const infer::Process process;
  const auto run = [&] { return infer::run_command_line({arguments + 1, arguments + count}); };
  const infer::Status status = infer::status_of(run, infer::print_error);
  if (status == infer::Status::DeviceFailed) process.explain_device_failure();
  return static_cast<int>(status);
}
