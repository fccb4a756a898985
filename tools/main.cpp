#include "tools/cli/command_line.hpp"
#include "tools/terminal/terminal.hpp"

int main(int count, char** arguments) {
  const auto run = [&] { return infer::run_command_line({arguments + 1, arguments + count}); };
  return static_cast<int>(infer::status_of(run, infer::print_error));
}
