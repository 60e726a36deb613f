#include "collsim/cli/cli.hpp"

#include <iostream>

#include <unistd.h>

#include "collsim/cli/arguments.hpp"
#include "collsim/core/progress.hpp"
#include "collsim/core/text.hpp"

namespace collsim::cli {
namespace {

enum Status : std::uint8_t { done, check_failed, bad_input, runtime_failure };

std::string render(const Report& report, const Arguments& arguments) {
  if (arguments.json) return to_json(report);
  return arguments.csv ? to_csv(report.tables.front()) : report.text;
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
      if (!(out << render(outcome.report, *arguments) << std::flush)) {
        throw RuntimeFailure("could not write the output. Is the disk full?");
      }
      status = outcome.holds ? done : check_failed;
    }
  } catch (const Interrupted&) {
    err << "interrupted\n";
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
  for (const std::string& warning : warnings) err << "warning: " << printable(warning) << '\n';
  if (!failure.empty()) err << "error: ";
  for (const std::string_view line : split(failure, "\n")) err << printable(line) << '\n';
  return status;
}

}  // namespace collsim::cli
