#include "tools/cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "engine/version.hpp"
#include "graph/error.hpp"
#include "graph/overloaded.hpp"
#include "tools/cli/grammar.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

int64_t positive_integer(const Flag& flag, const std::string& text) {
  const int64_t number = parse_integer(text).value_or(0);
  if (number < 1) throw UsageError("{} needs a whole number above 0, not \"{}\"", flag.names, text);
  return number;
}

double amount(const Flag& flag, const std::string& text) {
  const double number = to_double(parse_number(text).value_or(-1.0));
  if (!std::isfinite(number) || number < 0) {
    throw UsageError("{} needs a number that is not negative, not \"{}\"", flag.names, text);
  }
  return number;
}

void assign(const Flag& flag, const std::string& text) {
  if (!flag.choices.empty() && std::ranges::count(flag.choices, text) == 0) {
    throw UsageError("{} takes one of {}, not \"{}\"", flag.names, quoted_list(flag.choices), text);
  }
  std::visit(Overloaded{
                 [&](bool* target) { *target = text != "false"; },
                 [&](std::string* target) { *target = text; },
                 [&](std::vector<std::string>* target) { target->push_back(text); },
                 [&](int64_t* target) { *target = positive_integer(flag, text); },
                 [&](std::optional<int64_t>* target) { *target = positive_integer(flag, text); },
                 [&](double* target) { *target = amount(flag, text); },
                 [&](std::optional<double>* target) { *target = amount(flag, text); },
             },
             flag.target);
}

void declare(CLI::App& app, const Flag& flag, const std::string& group) {
  const auto take = [&flag](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) assign(flag, text);
    return true;
  };
  const bool is_switch = std::holds_alternative<bool*>(flag.target);
  const bool is_list = std::holds_alternative<std::vector<std::string>*>(flag.target);
  CLI::Option* option = is_switch ? app.add_flag(flag.names, *std::get<bool*>(flag.target), flag.help)
                                  : app.add_option(flag.names, take, flag.help);
  if (!group.empty()) option->group(group);
  option->type_name(flag.value.empty() ? CLI::detail::join(flag.choices, "|") : flag.value);
  // Not CLI11's `envname`, with which a command's variable wins over its flag.
  if (const char* value = std::getenv(flag.variable.c_str())) assign(flag, value);
  if (!flag.variable.empty()) option->description(fmt::format("{} [or ${}]", flag.help, flag.variable));
  if (option->get_positional()) {
    if (is_list) option->expected(1, -1)->allow_extra_args();
    option->required(!is_list);
  } else if (!is_switch) {
    option->multi_option_policy(is_list ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
  }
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
