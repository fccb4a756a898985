#include "tools/cli/command_line.hpp"
#include "tools/cli/process.hpp"
#include "tools/terminal/terminal.hpp"

int main(int count, char** arguments) {
  const infer::Process process;
  const auto run = [&] { return infer::run_command_line({arguments + 1, arguments + count}); };
  const infer::Status status = infer::status_of(run, infer::print_error);
  if (status == infer::Status::DeviceFailed) process.explain_device_failure();
  return static_cast<int>(status);
}
