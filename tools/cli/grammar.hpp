#pragma once

#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tools/commands/commands.hpp"

// The commands and their options as data, from which the parser, the help and the shell completions all follow.

namespace infer {

struct Flag {
  using Target = std::variant<bool*, std::string*, std::vector<std::string>*, int64_t*, double*,
                              std::optional<int64_t>*, std::optional<double>*>;

  std::string names;  ///< "-o,--save"; without dashes, a positional argument.
  std::string value;  ///< What the help calls its value.
  Target target;      ///< Integers must be positive, and other numbers from `least` to `most`.
  std::string help;
  std::vector<std::string> choices;
  std::string variable;  ///< Of the environment, which stands in for the flag.
  double least = 0;
  double most = std::numeric_limits<double>::max();
  std::string needs;                  ///< An earlier flag that must come with it.
  std::vector<std::string> excludes;  ///< Earlier flags that must not.
};

struct FlagGroup {
  std::string title;
  std::vector<Flag> flags;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<FlagGroup> groups;
  Status (*action)(const Options&);  ///< Null for one that is handed off, which parses its own arguments.
};

/// Every command. Their flags point into `options`.
std::vector<Command> commands_for(Options& options);

}  // namespace infer
