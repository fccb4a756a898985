#include "tools/cli/completion.hpp"

#include <fmt/format.h>

#include "engine/files/words.hpp"

namespace infer {
namespace {

// Where there is nothing to offer, `-o default` falls back on file names.
constexpr std::string_view kScript = R"(_infer() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} flags offers=
  case ${{COMP_WORDS[1]}} in
{cases}  esac
  [[ $word == -* ]] && offers=$flags
  ((COMP_CWORD == 1)) && offers="{commands} --help --version"
  COMPREPLY=($(compgen -W "$offers" -- "$word"))
}}
complete -o default -F _infer infer
)";

std::string case_for(const Command& command, std::string_view pattern) {
  std::vector<std::string_view> names{"--help"};
  std::string choices;
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) {
      const std::string_view name = split(flag.names, ",").back();
      const bool is_positional = !name.starts_with('-');
      if (!is_positional) names.push_back(name);
      if (flag.choices.empty()) continue;
      choices += fmt::format("      [[ $before == {} ]] && offers=\"{}\"\n", is_positional ? command.name : name,
                             fmt::join(flag.choices, " "));
    }
  }
  return fmt::format("    {})\n      flags=\"{}\"\n{}      ;;\n", pattern, fmt::join(names, " "), choices);
}

}  // namespace

std::string completion_script(const std::vector<Command>& commands, std::string_view shell) {
  std::string cases;
  for (const Command& command : commands) cases += case_for(command, command.name);
  cases += case_for(commands.front(), "*");
  const std::string script =
      fmt::format(kScript, fmt::arg("cases", cases), fmt::arg("commands", fmt::join(names_of(commands), " ")));
  return shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" + script : script;
}

}  // namespace infer
