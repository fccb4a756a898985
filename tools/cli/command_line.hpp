#pragma once

#include <string>
#include <vector>

#include "tools/commands/commands.hpp"

namespace infer {

/// Parses the arguments that follow the program's name, and runs the command that they ask for.
Status run_command_line(std::vector<std::string> arguments);

}  // namespace infer
