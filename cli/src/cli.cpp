#include "collsim/cli/cli.hpp"

#include <cstdlib>
#include <iostream>

#include <unistd.h>

#include "collsim/core/progress.hpp"
#include "collsim/core/text.hpp"
#include "collsim/report/render.hpp"
#include "parser.hpp"

namespace collsim::cli {
namespace {

enum Status : std::uint8_t { done, check_failed, bad_input, runtime_failure };

bool takes_colour(int descriptor) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return isatty(descriptor) == 1 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

std::string text_of(const Report& report, const api::RequestBase& request, bool in_colour) {
  if (report.tables.empty()) return report.text;
  if (request.json) return to_json(report);
  return request.csv ? to_csv(report.tables.front()) : to_terminal(report.text, in_colour);
}

}  // namespace

int run(const std::vector<std::string>& words, std::ostream& out, std::ostream& err) {
  const bool is_watched = &err == &std::cerr && isatty(STDERR_FILENO) == 1;
  Warnings warnings;
  Status status = done;
  std::string failure;
  std::optional<api::Command> command;
  try {
    command = parse_command(words, out);
    if (command) {
      const api::Request& request = command->fill_request();
      const api::RequestBase& shown = command->base();
      if (!shown.html.empty()) check_pages_are_built();
      std::optional<ProgressDisplay> display;
      if (is_watched) display.emplace(err);
      const Outcome outcome = std::visit(
          [&](const auto& own) { return render(own, api::run(own, warnings), warnings); }, request);
      check_stop();
      out << text_of(outcome.report, shown, &out == &std::cout && takes_colour(STDOUT_FILENO));
      if (out << std::flush) write_page(shown.html, outcome, command->name, words, warnings);
      status = outcome.holds ? done : check_failed;
    }
    if (!(out << std::flush)) throw RuntimeFailure("could not write the output. Is the disk full?");
  } catch (const Interrupted& interruption) {
    if (is_watched && command && command->name == "sweep")
      err << "The same command will go on from here.\n";
    err << printable(interruption.what()) << '\n';
    return interrupted_status;
  } catch (const InputError& error) {
    status = bad_input;
    failure = error.what();
  } catch (const std::bad_alloc&) {
    status = runtime_failure;
    failure = "out of memory. Use fewer ranks, or --detail stream";
  } catch (const std::exception& error) {
    status = runtime_failure;
    failure = error.what();
  }
  const auto label = [&](std::string_view text, Ink ink) {
    return &err == &std::cerr && takes_colour(STDERR_FILENO) ? painted(text, ink)
                                                             : std::string(text);
  };
  for (const std::string& warning : warnings) {
    err << label("warning: ", Ink::yellow);
    for (const std::string_view line : split(warning, "\n")) err << printable(line) << '\n';
  }
  if (!failure.empty()) err << label("error: ", Ink::red);
  for (const std::string_view line : split(failure, "\n")) err << printable(line) << '\n';
  return status;
}

}  // namespace collsim::cli
