#include "collsim/cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "collsim/cli/commands.hpp"
#include "collsim/core/names.hpp"

namespace collsim::cli {
namespace {

/// CLI11 reports a misspelt command only as a missing one.
void check_command_names(const CLI::App& app, std::span<const std::string> words) {
  const auto commands = app.get_subcommands({});
  if (commands.empty() || words.empty() || words.front().starts_with('-')) return;
  std::vector<std::string_view> names;
  for (const CLI::App* command : commands) {
    if (command->get_name() == words.front())
      return check_command_names(*command, words.subspan(1));
    names.emplace_back(command->get_name());
  }
  throw unknown_name("command", words.front(), names);
}

}  // namespace

std::optional<Arguments> parse_arguments(const std::vector<std::string>& words, std::ostream& out) {
  Arguments given;
  CLI::App app("Simulates collective communication on a graph of the hardware.", "collsim");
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
  check_command_names(app, words);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request, out);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError("{}. Add --help to see the usage", error.what());
  }
  return given;
}

}  // namespace collsim::cli
