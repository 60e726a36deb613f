#include "parser.hpp"

#include <CLI/CLI.hpp>

#include "collsim/api/api.hpp"
#include "collsim/core/names.hpp"
#include "collsim/core/text.hpp"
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

void declare_option(api::Option& option, CLI::App& app, OptionRows& rows) {
  using enum api::Option::Arity;
  CLI::Option* added = nullptr;
  if (option.arity == none) {
    added = app.add_flag_callback(
        option.names, [&option] { option.given.emplace_back(); }, option.help);
  } else {
    // Taking the words as they are keeps the parser from splitting one like [1,2].
    const auto take = [&option](const std::vector<std::string>& words) {
      option.given = words;
      return true;
    };
    const bool is_list = option.arity == repeated || option.arity == several;
    added = app.add_option(option.names, take, option.help)->type_name(option.value);
    if (is_list) added->expected(1, -1)->allow_extra_args(option.arity == several);
    added->multi_option_policy(is_list ? CLI::MultiOptionPolicy::TakeAll
                                       : CLI::MultiOptionPolicy::TakeLast);
    if (option.arity == rest) app.prefix_command();
  }
  rows[added->group(option.heading)->required(option.is_required)] = &option;
}

CLI::App& declare_command(api::Command& command, CLI::App& app, OptionRows& rows) {
  static const std::map<std::string, std::string> families{
      {"topology", "List, show, import and export hardware"},
      {"trace", "Inspect, convert and generate traces"}};
  const auto names = split(command.name);
  CLI::App* parent = &app;
  if (const std::string family(names.front()); names.size() > 1) {
    const auto known =
        app.get_subcommands([&](const CLI::App* one) { return one->get_name() == family; });
    parent = known.empty() ? app.add_subcommand(family, families.at(family))->require_subcommand(1)
                           : known.front();
  }
  CLI::App& own = *parent->add_subcommand(std::string(names.back()), command.purpose);
  own.footer("Example:\n  collsim " + command.example);
  for (api::Option& option : command.options) declare_option(option, own, rows);
  return own;
}

/// A program's arguments pass the parser by.
void add_rest(api::Command& command, std::vector<std::string> rest) {
  const auto option =
      std::ranges::find(command.options, api::Option::Arity::rest, &api::Option::arity);
  if (option == command.options.end() || option->given.empty()) return;
  if (rest.empty() || rest.front() != "--") {
    throw InputError("put -- before the command {}, and only {}'s own flags before that",
                     quote(option->given.front()), command.name);
  }
  rest.front() = option->given.front();
  option->given = std::move(rest);
}

}  // namespace

std::optional<api::Command> parse_command(const std::vector<std::string>& words,
                                          std::ostream& out) {
  if (!words.empty() && words.front() == "help") {
    std::vector<std::string> asked(words.begin() + 1, words.end());
    asked.emplace_back("--help");
    return parse_command(asked, out);
  }
  CLI::App app("Simulates collective communication on a graph of the hardware.", "collsim");
  app.set_version_flag("--version", fmt::format("collsim {}", api::version()));
  app.require_subcommand(1);
  app.get_formatter()->column_width(32);
  std::vector<api::Command> commands = api::commands();
  OptionRows rows;
  for (api::Command& command : commands) declare_command(command, app, rows);
  api::Command completion{"completion", "Print a script that completes commands in a shell",
                          "completion bash > ~/.local/share/bash-completion/completions/collsim"};
  completion.options = {{.names = "SHELL",
                         .value = "bash|zsh|fish",
                         .help = "The shell",
                         .arity = api::Option::Arity::one,
                         .heading = "Options",
                         .is_required = true,
                         .choices = {"bash", "zsh", "fish"}}};
  const CLI::App& completes = declare_command(completion, app, rows);
  add_examples(app);
  const CLI::App& named = *named_command(&app, words);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request, out);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw usage_error(error, named, app);
  }
  if (completes.parsed()) {
    out << completion_script(completion.options.front().given.back(), app, rows);
    return std::nullopt;
  }
  const CLI::App* chosen = &app;
  while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
  api::Command& command = *std::ranges::find(commands, full_name(*chosen), &api::Command::name);
  add_rest(command, chosen->remaining());
  return std::move(command);
}

}  // namespace collsim::cli
