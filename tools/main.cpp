#include <cstdlib>

#include "tools/cli/command_line.hpp"
#include "tools/terminal/terminal.hpp"

int main(int count, char** arguments) {
  // Otherwise PoCL compiles each kernel twice, for our cache and again for its first launch, and runs it no faster.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*overwrite=*/0);
  const auto run = [&] { return infer::run_command_line({arguments + 1, arguments + count}); };
  return static_cast<int>(infer::status_of(run, infer::print_error));
}
