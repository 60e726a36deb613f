#include <memory>

#include <CLI/CLI.hpp>

#include "collsim/core/text.hpp"
#include "collsim/replay/capture.hpp"
#include "commands.hpp"

namespace collsim::cli {
namespace {

struct CaptureFlags {
  CaptureRequest request;
  std::string program, limit;
  std::vector<std::string> rest;
};

/// The program's arguments pass the parser by, since it would split one like [1,2].
std::vector<std::string> command_from(const CaptureFlags& flags) {
  if (flags.program.empty()) return {};
  std::vector<std::string> words = flags.rest;
  if (words.empty() || words.front() != "--") {
    throw InputError("put -- before the command {}, and only capture's own flags before that",
                     quote(flags.program));
  }
  words.front() = flags.program;
  return words;
}

Report report_capture(const Capture& capture, const std::string& folder) {
  Table table{"logs", {{"library"}, {"processes"}, {"size_bytes"}}};
  std::string text;
  for (const CapturedLogs& logs : capture.logs) {
    table.rows.push_back({logs.library, std::int64_t{logs.processes}, logs.bytes});
    text += fmt::format("Recorded {} process{} of {} in {}\n", logs.processes,
                        logs.processes == 1 ? "" : "es", logs.library, printable(folder));
  }
  return {text, {{"folder", folder}, {"status", std::int64_t{capture.status}}}, {table}};
}

Outcome capture_job(const CaptureFlags& flags, const Arguments& arguments, Warnings& warnings) {
  CaptureRequest request = flags.request;
  request.command = command_from(flags);
  request.output_goes_to_errors = arguments.json || arguments.csv;
  if (!flags.limit.empty()) request.limit = parse_size(flags.limit);
  if (is_launched_rank()) become_captured(request);
  const Capture capture = run_captured(request, warnings);
  if (capture.status != 0) {
    throw RuntimeFailure(fmt::format(
        "{} ended with status {}{}", quote(request.command.front()), capture.status,
        capture.logs.empty() ? ""
                             : fmt::format(". What it had recorded is in {}", request.folder)));
  }
  return {report_capture(capture, request.folder), !capture.logs.empty()};
}

}  // namespace

void declare_capture(CLI::App& app, Arguments& given) {
  const auto flags = std::make_shared<CaptureFlags>();
  CaptureRequest& request = flags->request;
  Options(
      app, given,
      [flags](const Arguments& arguments, Warnings& warnings) {
        return capture_job(*flags, arguments, warnings);
      },
      "capture", "Record an unmodified program's NCCL or MPI calls as a trace",
      "capture -o trace -- mpirun -n 4 ./solver")
      .value("-o,--output", "DIR", request.folder, "The folder for the trace")
      .writes(FileKind::capture)
      .required()
      .value("COMMAND", "...", flags->program, "After --: the program or its launcher")
      .value("--library", "NAME", request.library, "Record only nccl, or only mpi")
      .value("--limit", "SIZE", flags->limit, "Stop a process's record at this size (1G)")
      .flag("--time-graphs", request.times_graphs,
            "Record and time each replay of a CUDA graph, which slows it")
      .flag("--overwrite", request.overwrites, "Remove an earlier capture from the folder")
      .tables();
  CLI::App* parser = app.get_subcommand("capture")->prefix_command();
  parser->parse_complete_callback([flags, parser] { flags->rest = parser->remaining(); });
}

}  // namespace collsim::cli
