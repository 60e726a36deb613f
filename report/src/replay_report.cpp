#include "replay_report.hpp"

#include <cmath>

#include "collsim/core/statistics.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

Cell microseconds_or_null(const std::optional<Seconds>& time) {
  return time ? Cell(in_microseconds(*time)) : Cell();
}

std::vector<Column> replay_columns(bool is_trace, bool is_predicted) {
  const auto when = [](bool is_shown, std::string_view heading) {
    return is_shown ? heading : std::string_view();
  };
  return {{"collective", "collective"},
          {"ranks", when(is_trace, "ranks")},
          {"nodes", when(is_trace, "nodes")},
          {"size_bytes", "size", Style::size},
          {"dtype", when(is_trace, "type")},
          {"calls", when(is_trace, "calls")},
          {"measured_us", is_trace ? "transit, us" : "measured, us"},
          {"p10_us", "10%"},
          {"p90_us", "90%"},
          {"wait_us", when(is_trace, "wait, us")},
          {"busbw_GBps", "busbw, GB/s"},
          {"predicted_us", when(is_predicted, "predicted, us")},
          {"deviation", when(is_predicted, "off by"), Style::signed_percent},
          {"wrong", "wrong"}};
}

}  // namespace

std::string replay_title(const replay::JobShape& job) {
  std::string text = fmt::format("{} on {}, {}", counted(job.ranks, "rank"),
                                 counted(std::ssize(job.hosts), "node"), job.versions);
  if (!job.hosts.empty() && !job.hosts.front().device.empty()) {
    text += ", " + job.hosts.front().device;
  }
  return printable(text);
}

Report report_replay(const replay::ReplayResult& result,
                     const std::optional<ReplayPrediction>& prediction, const std::string& path) {
  Table table{"points", replay_columns(result.trace.has_value(), prediction.has_value())};
  std::vector<double> errors;
  for (const replay::MeasuredPoint& point : result.points) {
    std::optional<Seconds> predicted;
    if (prediction) predicted = prediction->times[table.rows.size()];
    Cell deviation;
    if (predicted && point.time > Seconds()) {
      deviation = *predicted / point.time - 1;
      errors.push_back(std::abs(std::get<double>(deviation)));
    }
    table.rows.push_back(
        {std::string(name_of(point.collective)), point.ranks, point.nodes, point.size,
         std::string(data_type_names().name_of(point.data_type)), point.calls,
         in_microseconds(point.time), in_microseconds(point.low), in_microseconds(point.high),
         microseconds_or_null(point.wait),
         bus_bandwidth(point.collective, point.ranks, point.size, point.time).GBps(),
         microseconds_or_null(predicted), deviation, point.wrong ? Cell(*point.wrong) : Cell()});
  }
  const replay::JobShape& job = result.job;
  Report report{fmt::format("{}\n\n{}\n", replay_title(job), to_text(table)),
                {{"backend", std::string(replay::backend_names().name_of(job.backend))},
                 {"library", job.library},
                 {"ranks", job.ranks},
                 {"nodes", std::ssize(job.hosts)},
                 {"complete", result.is_complete},
                 {"wrong", result.wrong()}},
                {std::move(table)}};
  if (result.step) {
    std::optional<Seconds> predicted;
    if (prediction) predicted = prediction->step;
    report.fields.push_back({"step_us", in_microseconds(*result.step)});
    report.fields.push_back({"predicted_step_us", microseconds_or_null(predicted)});
    report.text +=
        fmt::format("The step took {}{}{}\n", format_duration(*result.step),
                    result.is_back_to_back ? " without its compute" : "",
                    predicted ? ", and is predicted at " + format_duration(*predicted) : "");
  }
  if (!errors.empty()) {
    report.fields.push_back({"median_error", median(errors)});
    report.text += fmt::format("Median error on {}: {}\n", printable(prediction->system),
                               format_percent(median(errors)));
  }
  if (result.wrong() > 0) {
    report.text +=
        inked(Ink::red, fmt::format("Wrong data: {}\n", counted(result.wrong(), "element")));
  }
  report.text += fmt::format("Wrote {}\n", printable(path));
  return report;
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

Report report_dry_run(const replay::DryRun& run) {
  const Table table{"plan",
                    {{"ranks"}, {"calls"}, {"communicators"}, {"buffer_bytes"}},
                    {{run.ranks, run.calls, run.communicators, run.memory}}};
  return {fmt::format("{} in {} of {} match, and have an order of issue that cannot hang.\n"
                      "Rank {} needs most for its buffers: {}. Nothing was run.\n",
                      counted(run.calls, "call"), counted(run.communicators, "communicator"),
                      counted(run.ranks, "rank"), run.fullest_rank, format_size(run.memory)),
          {{"dry_run", true}},
          {table}};
}

}  // namespace collsim
