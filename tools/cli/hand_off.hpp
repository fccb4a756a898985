#pragma once

#include <string>
#include <vector>

namespace infer {

/// Becomes the program infer-COMMAND of the Python package, from beside this one or else from PATH. The first argument
/// is the command. Throws a UsageError that says how to install it, if there is none.
[[noreturn]] void hand_off(std::vector<std::string> arguments);

}  // namespace infer
