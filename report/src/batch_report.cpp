#include "batch_report.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

Cell text_or_null(const std::string& text) {
  return text.empty() ? Cell() : Cell(text);
}

Cell line_or_null(const Location& where) {
  return where.line > 0 ? Cell(std::int64_t{where.line}) : Cell();
}

}  // namespace

Table table_of_failures(std::span<const RunFailure> failures) {
  Table table{"failures",
              {{"file", "file"},
               {"line", "line"},
               {"collective"},
               {"kind"},
               {"host"},
               {"message"},
               {"reason", "what happened"}}};
  for (const RunFailure& failure : failures) {
    table.rows.push_back(
        {failure.where.file, line_or_null(failure.where),
         failure.collective ? Cell(std::string(name_of(*failure.collective))) : Cell(),
         std::string(name_of(failure.kind)), text_or_null(failure.host),
         text_or_null(failure.message), describe(failure)});
  }
  return table;
}

std::string lines_of_failures(std::span<const RunFailure> failures) {
  std::string text;
  for (const RunFailure& failure : failures)
    text += fmt::format("  {}\n", printable(failure.where.prefix(describe(failure))));
  return text;
}

std::string left_out_notice(const Batch& batch) {
  std::map<std::string_view, std::vector<const LeftOutRun*>> by_reason;
  for (const LeftOutRun& run : batch.left_out) by_reason[run.reason].push_back(&run);
  std::string text;
  for (const auto& [reason, runs] : by_reason) {
    text += wrap(
        fmt::format("Left out: {}, {}{}.", counted(std::ssize(runs), "run"),
                    runs.size() > 1 ? "the first at " : "at ", runs.front()->where.prefix(reason)),
        0);
  }
  return text;
}

void add_batch_data(const Batch& batch, Report& report) {
  report.fields.push_back({"device_mismatch", text_or_null(device_notice(batch))});
  report.tables.push_back(table_of_failures(batch.failures));
  Table left_out{"left_out", {{"file", "file"}, {"line", "line"}, {"reason", "reason"}}};
  for (const LeftOutRun& run : batch.left_out)
    left_out.rows.push_back({run.where.file, line_or_null(run.where), run.reason});
  report.tables.push_back(std::move(left_out));
}

Report with_notices(const Batch& batch, std::string_view fate, Report report) {
  std::string text;
  if (!batch.mismatches.empty()) text += wrap(device_notice(batch), 0) + "\n";
  if (!batch.failures.empty()) {
    text += fmt::format("{} failed. {}:\n{}\n", counted(std::ssize(batch.failures), "run"), fate,
                        lines_of_failures(batch.failures));
  }
  if (!batch.left_out.empty()) text += left_out_notice(batch) + "\n";
  report.text.insert(0, text);
  add_batch_data(batch, report);
  return report;
}

}  // namespace collsim
