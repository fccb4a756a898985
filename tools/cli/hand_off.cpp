#include "tools/cli/hand_off.hpp"

#include <unistd.h>

#include <filesystem>
#include <utility>

#include "graph/error.hpp"

namespace infer {

void hand_off(std::vector<std::string> arguments) {
  const std::string command = std::exchange(arguments.front(), "infer-" + arguments.front());
  std::vector<char*> pointers;
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  std::error_code ignored;
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", ignored);
  if (self.is_absolute()) execv((self.parent_path() / arguments.front()).c_str(), pointers.data());
  execvp(pointers.front(), pointers.data());
  throw UsageError(
      "infer {} is part of the Python package, but its program {} is not on PATH. Activate the environment that has "
      "the package, or install it from infer's source folder:\n  pip install .",
      command, arguments.front());
}

}  // namespace infer
