#include "tools/cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <limits>
#include <type_traits>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "engine/version.hpp"
#include "graph/error.hpp"
#include "tools/cli/grammar.hpp"
#include "tools/cli/hand_off.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

/// A validator of CLI11's, with a message that says what the flag takes.
CLI::Validator taking(const std::string& wanted, const CLI::Validator& validator) {
  const auto check = [=](std::string& text) {
    return validator(text).empty() ? "" : fmt::format("it takes {}, not \"{}\"", wanted, text);
  };
  return {check, ""};
}

void restrict_to_numbers(CLI::Option& option, const Flag& flag, bool is_whole) {
  if (is_whole) {
    // CLI11 would read 010 as octal.
    option.transform(
        [](const std::string& text) { return parse_integer(text) ? std::to_string(*parse_integer(text)) : text; });
    option.check(taking("a whole number above 0", CLI::Range(int64_t{1}, std::numeric_limits<int64_t>::max() - 1)));
    return;
  }
  const bool is_bounded = flag.most < std::numeric_limits<double>::max();
  const CLI::Validator is_nan = CLI::IsMember({"nan", "+nan", "-nan"}, CLI::ignore_case);
  option.check(taking(
      is_bounded ? fmt::format("a number from {} to {}", flag.least, flag.most) : "a number that is not negative",
      CLI::Range(flag.least, flag.most) & !is_nan));
}

template <class Target>
CLI::Option* add_option(CLI::App& app, const Flag& flag, Target* target) {
  if constexpr (std::is_same_v<Target, bool>) {
    return app.add_flag(flag.names, *target, flag.help);
  } else if constexpr (std::is_same_v<Target, std::vector<std::string>>) {
    // Bound to the vector itself, CLI11 would split a value in brackets at its commas.
    const auto take = [target](const std::vector<std::string>& texts) { return !(*target = texts).empty(); };
    CLI::Option* option = app.add_option(flag.names, take, flag.help);
    return option->get_positional() ? option->expected(1, -1)->allow_extra_args() : option->take_all();
  } else {
    CLI::Option* option = app.add_option(flag.names, *target, flag.help);
    if (option->get_positional()) return option->required();
    if constexpr (!std::is_same_v<Target, std::string>) {
      restrict_to_numbers(*option, flag,
                          std::is_same_v<Target, int64_t> || std::is_same_v<Target, std::optional<int64_t>>);
    }
    return option->take_last();
  }
}

void declare(CLI::App& app, const Flag& flag, const std::string& group) {
  CLI::Option* option = std::visit([&](auto* target) { return add_option(app, flag, target); }, flag.target);
  if (!group.empty()) option->group(group);
  option->type_name(flag.value.empty() ? CLI::detail::join(flag.choices, "|") : flag.value);
  if (!flag.choices.empty()) option->check(taking("one of " + quoted_list(flag.choices), CLI::IsMember(flag.choices)));
  if (!flag.needs.empty()) option->needs(flag.needs);
  for (const std::string& other : flag.excludes) option->excludes(other);
  if (flag.variable.empty()) return;
  // Not CLI11's `envname`, with which a command's variable wins over its flag.
  const char* value = std::getenv(flag.variable.c_str());
  if (value != nullptr && *value != '\0') *std::get<std::string*>(flag.target) = value;
  option->description(fmt::format("{} [or ${}]", flag.help, flag.variable));
}

void declare(CLI::App& app, const Command& command) {
  CLI::App& subcommand = *app.add_subcommand(command.name, command.summary)->group("Commands");
  for (const FlagGroup& group : command.groups) {
    for (const Flag& flag : group.flags) declare(subcommand, flag, group.title);
  }
  subcommand.footer("Examples:\n  " + CLI::detail::join(command.examples, "\n  "));
}

}  // namespace

Status run_command_line(std::vector<std::string> arguments) {
  Options options;
  const std::vector<Command> commands = commands_for(options);
  CLI::App app("Runs ONNX models on OpenCL devices", "infer");
  app.set_version_flag("--version", "infer " + std::string(version()));
  app.require_subcommand(1);
  for (const Command& command : commands) declare(app, command);
  app.footer("Examples:\n  " + CLI::detail::join(commands.front().examples, "\n  ") +
             "\n\n`infer COMMAND --help` lists a command's options.");

  if (arguments.empty() || arguments.front() == "help") {
    if (!arguments.empty()) arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const std::string first = arguments.front();
  auto command = std::ranges::find(commands, first, &Command::name);
  if (command != commands.end() && command->action == nullptr) hand_off(std::move(arguments));
  if (command == commands.end() && first != "--help" && first != "-h" && first != "--version") {
    if (first.find_first_of("-./") == std::string::npos && !is_present(first)) {
      throw UsageError("\"{}\" is neither a model's file nor one of the commands {}", first,
                       quoted_list(names_of(commands)));
    }
    command = commands.begin();
    arguments.insert(arguments.begin(), command->name);
  }
  try {
    std::ranges::reverse(arguments);  // CLI11 takes them from the back.
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Status::Success;
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}; see infer {} --help", error.what(), command == commands.end() ? "" : command->name);
  }
  return command->action(options);
}

}  // namespace infer
