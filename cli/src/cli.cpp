#include "collsim/cli/cli.hpp"

#include <iostream>

#include <unistd.h>

#include "collsim/cli/arguments.hpp"
#include "collsim/cli/page_output.hpp"
#include "collsim/core/progress.hpp"
#include "collsim/core/text.hpp"
#include "collsim/report/colour.hpp"

namespace collsim::cli {
namespace {

enum Status : std::uint8_t { done, check_failed, bad_input, runtime_failure };

/// A report without tables is a document, or the silence of a shard that has no answer.
std::string render(const Report& report, const Arguments& arguments, bool in_colour) {
  if (report.tables.empty()) return report.text;
  if (arguments.json) return to_json(report);
  if (arguments.csv) return to_csv(report.tables.front());
  std::string text;
  for (const std::string_view line : lines_of(report.text)) text += printable(line) + '\n';
  return in_colour ? coloured(text, report.tables) : text;
}

}  // namespace

int run(const std::vector<std::string>& words, std::ostream& out, std::ostream& err) {
  Warnings warnings;
  Status status = done;
  std::string failure;
  try {
    if (auto arguments = parse_arguments(words, out)) {
      std::optional<ProgressDisplay> display;
      if (&err == &std::cerr && isatty(STDERR_FILENO) == 1) {
        arguments->terminal = &err;
        display.emplace(err);
      }
      const Outcome outcome = arguments->command(*arguments, warnings);
      check_stop();
      const bool in_colour = &out == &std::cout && takes_colour(STDOUT_FILENO);
      if (!(out << render(outcome.report, *arguments, in_colour) << std::flush)) {
        throw RuntimeFailure("could not write the output. Is the disk full?");
      }
      if (!arguments->html.empty() && !outcome.report.tables.empty())
        write_page(outcome, *arguments, words, warnings);
      status = outcome.holds ? done : check_failed;
    }
  } catch (const Interrupted& interruption) {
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
