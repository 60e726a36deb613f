#include "trace_info_report.hpp"

#include <algorithm>
#include <cmath>

#include "collsim/core/text.hpp"
#include "collsim/traces/calls.hpp"

namespace collsim {
namespace {

struct CallTotals {
  std::int64_t count = 0;
  std::int64_t unsized = 0;
  long double bytes = 0;
  Bytes largest = 0;
};

Table table_of_calls(const Trace& trace) {
  std::map<std::string_view, CallTotals> totals;
  for (const CallSeries& series : list_calls(trace)) {
    const std::int64_t copies = std::ssize(series.communicators);
    for (const TraceCall& call : series.calls) {
      const bool is_barrier = call.kind == OperationKind::barrier;
      CallTotals& total = totals[is_barrier ? "barrier" : name_of(call.collective)];
      total.count += copies;
      if (is_barrier) continue;
      total.unsized += call.size ? 0 : copies;
      total.bytes += static_cast<long double>(call.size.value_or(0)) * copies;
      total.largest = std::max(total.largest, call.size.value_or(0));
    }
  }
  const bool lacks_sizes =
      std::ranges::any_of(totals, [](const auto& total) { return total.second.unsized > 0; });
  Table table{"collectives",
              {{"collective", "collective"},
               {"count", "count"},
               {"total_bytes", "total size", Style::size},
               {"largest_bytes", "largest", Style::size},
               {"without_size", lacks_sizes ? "without a size" : ""}}};
  for (const auto& [name, total] : totals) {
    table.rows.push_back({std::string(name), total.count, Cell(), Cell(), total.unsized});
    if (total.unsized == total.count) continue;
    std::vector<Cell>& row = table.rows.back();
    row[2] = static_cast<double>(total.bytes);
    if (total.bytes < 0x1p63L) row[2] = static_cast<Bytes>(total.bytes);
    row[3] = total.largest;
  }
  return table;
}

Table table_of_groups(const Trace& trace) {
  Table table{"groups",
              {{"name", "group"}, {"communicators", "communicators"}, {"ranks", "ranks in each"}}};
  for (const Group& group : trace.groups) {
    std::int64_t largest = 0;
    for (const auto& members : group.communicators)
      largest = std::max(largest, std::ssize(members));
    table.rows.push_back({group.name, std::ssize(group.communicators), largest});
  }
  return table;
}

Table table_of_records(const std::vector<FileRecords>& files) {
  Table table{"records",
              {{"file", "file"},
               {"collective", "record"},
               {"count", "count"},
               {"total_bytes", "recorded size", Style::size},
               {"total_duration_us", "time (us)", Style::figure}}};
  for (const FileRecords& file : files) {
    for (const auto& [name, totals] : file.records) {
      table.rows.push_back({file.path, name, totals.count,
                            totals.bytes ? Cell(*totals.bytes) : Cell(),
                            totals.duration ? Cell(in_microseconds(*totals.duration)) : Cell()});
    }
  }
  return table;
}

/// A table that grows with the job is cut to what a terminal holds.
std::string first_rows_of(const Table& table) {
  constexpr std::size_t most_shown = 16;
  if (table.rows.empty()) return "";
  if (table.rows.size() <= most_shown) return "\n" + to_text(table);
  const Table first{
      table.key, table.columns, {table.rows.begin(), table.rows.begin() + most_shown}};
  return fmt::format("\n{}and {} more, which {} lists\n", to_text(first),
                     table.rows.size() - most_shown, flag::json);
}

}  // namespace

Report report_trace_info(const SourcedTrace& read) {
  const Trace& trace = read.trace;
  std::int64_t recorded = 0;
  for (const Program& program : trace.programs) recorded += std::ssize(program.ranks);
  const std::string format(read.files.front().format);
  const Table calls = table_of_calls(trace);
  const Table groups = table_of_groups(trace);
  const Table records = table_of_records(read.files);
  Table notes{"notes", {{"note"}}};
  std::string text =
      fmt::format("{}, {} recorded in {} ({}){}\n\n", counted(trace.ranks, "rank"), recorded,
                  counted(std::ssize(read.files), "file"), format,
                  trace.library.empty() ? "" : ", run with " + printable(trace.library));
  text += calls.rows.empty() ? "No communication.\n" : to_text(calls);
  text += first_rows_of(groups) + first_rows_of(records);
  if (!trace.notes.empty()) text += "\nSkipped or assumed:\n";
  for (const std::string& note : trace.notes) {
    notes.rows.push_back({note});
    text += "-" + wrap(printable(note), 2).substr(1);
  }
  return {text,
          {{"ranks", trace.ranks},
           {"recorded_ranks", recorded},
           {"gpus_per_node", trace.gpus_per_node > 0 ? Cell(trace.gpus_per_node) : Cell()},
           {"library", trace.library.empty() ? Cell() : Cell(trace.library)},
           {"format", format},
           {"files", std::ssize(read.files)}},
          {calls, groups, notes, records}};
}

}  // namespace collsim
