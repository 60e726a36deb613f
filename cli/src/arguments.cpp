#include "collsim/cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "collsim/core/names.hpp"
#include "collsim/core/text.hpp"
#include "commands.hpp"
#include "completion.hpp"

namespace collsim::cli {
namespace {

/// Such as "trace info".
std::string full_name(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  if (parent == nullptr) return "";
  return (parent->get_parent() != nullptr ? full_name(*parent) + " " : "") + command.get_name();
}

/// The commands that do something, and do not only hold others.
std::vector<const CLI::App*> commands_under(const CLI::App& app) {
  std::vector<const CLI::App*> found;
  for (const CLI::App* command : app.get_subcommands({}))
    std::ranges::copy(commands_under(*command), std::back_inserter(found));
  return found.empty() ? std::vector{&app} : found;
}

/// A command that holds others shows the example of its first few.
void add_examples(CLI::App& app) {
  constexpr std::size_t most = 4;
  if (app.get_subcommands({}).empty()) return;
  std::string footer = "Examples:";
  const auto commands = commands_under(app);
  for (std::size_t i = 0; i < std::min(commands.size(), most); ++i) {
    const std::string own = commands[i]->get_footer();
    footer += own.substr(own.find('\n'));
  }
  app.footer(footer);
  for (CLI::App* command : app.get_subcommands({})) add_examples(*command);
}

/// The command that the words start with. CLI11 reports a misspelt one only as missing.
const CLI::App* named_command(const CLI::App* app, std::span<const std::string> words) {
  const auto commands = app->get_subcommands({});
  if (commands.empty() || words.empty() || words.front().starts_with('-')) return app;
  std::vector<std::string_view> names;
  for (const CLI::App* command : commands) {
    if (command->get_name() == words.front()) return named_command(command, words.subspan(1));
    names.emplace_back(command->get_name());
  }
  for (const CLI::App* command : commands_under(*app)) {
    if (command->get_name() != words.front()) continue;
    throw InputError("unknown command {}. Did you mean '{}'?", quote(words.front()),
                     full_name(*command));
  }
  throw unknown_name("command", words.front(), names);
}

/// The help for a flag that `command` does not have.
std::string advice_on_flag(const std::string& flag, const CLI::App& command, const CLI::App& app) {
  std::vector<std::string> owners;
  for (const CLI::App* other : commands_under(app)) {
    if (other->get_option_no_throw(flag) != nullptr) owners.push_back(full_name(*other));
  }
  if (!owners.empty()) {
    return fmt::format("{} is a flag of {}{}.", flag, CLI::detail::join(owners, ", "),
                       command.get_subcommands({}).empty() ? ", and not of " + full_name(command)
                                                           : ". Put the command first");
  }
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  const std::vector<std::string_view> known(flags.begin(), flags.end());
  const std::string message = unknown_name("flag", flag, known).what();
  // There are too many to list.
  return message.substr(0, message.rfind(" Choose from"));
}

/// A misspelt flag comes first, since it is what makes a required one seem to be missing.
InputError usage_error(const CLI::ParseError& error, const CLI::App& command, const CLI::App& app) {
  for (const std::string& word : app.remaining(true)) {
    if (word == "--") break;
    if (word.size() < 2 || !word.starts_with('-')) continue;
    return InputError("{} Add --help to see the usage",
                      advice_on_flag(word.substr(0, word.find('=')), command, app));
  }
  if (const auto commands = command.get_subcommands({}); !commands.empty()) {
    const auto name_of_command = [](const CLI::App* one) { return one->get_name(); };
    return InputError("give a command: {}. Add --help to see the usage",
                      CLI::detail::join(commands, name_of_command, ", "));
  }
  return InputError("{}. Add --help to see the usage", error.what());
}

}  // namespace

std::optional<Arguments> parse_arguments(const std::vector<std::string>& words, std::ostream& out) {
  if (!words.empty() && words.front() == "help") {
    std::vector<std::string> asked(words.begin() + 1, words.end());
    asked.emplace_back("--help");
    return parse_arguments(asked, out);
  }
  Arguments given;
  const auto parser = std::make_shared<CLI::App>(
      "Simulates collective communication on a graph of the hardware.", "collsim");
  CLI::App& app = *parser;
  app.set_version_flag("--version", "collsim " COLLSIM_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(32);
  declare_predictions(app, given);
  declare_calibrate(app, given);
  declare_studies(app, given);
  declare_replay(app, given);
  declare_capture(app, given);
  declare_topology(app, given);
  declare_trace(app, given);
  declare_completion(app, given);
  add_examples(app);
  const CLI::App& command = *named_command(&app, words);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request, out);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw usage_error(error, command, app);
  }
  given.name = full_name(command);
  // `completion` reads the declarations when it runs.
  given.command = [parser, chosen = given.command](const Arguments& arguments, Warnings& warnings) {
    return chosen(arguments, warnings);
  };
  return given;
}

}  // namespace collsim::cli
