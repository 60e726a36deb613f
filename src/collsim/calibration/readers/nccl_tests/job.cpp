#include "collsim/calibration/readers/nccl_tests/job.hpp"

#include <algorithm>
#include <span>

#include <re2/re2.h>

#include "collsim/calibration/readers/nccl_tests/inference.hpp"
#include "collsim/calibration/readers/nccl_tests/placement.hpp"
#include "collsim/core/text.hpp"

namespace collsim::readers {
namespace {

using Rows = std::span<const ResultRow>;

std::optional<Launch> launch_of(const Job& job) {
  if (job.threads == 0) return std::nullopt;
  if (job.uses_graph) return Launch::graph;
  if (job.gpus_per_thread > 1) return Launch::serial;
  return job.threads > 1 ? Launch::thread : Launch::process;
}

/// A sweep ends where the conditions change, or where rising sizes start again.
Rows first_sweep(Rows rows) {
  const Bytes first_size = rows.front().sample.size;
  const auto last = std::ranges::adjacent_find(rows, [&](const auto& row, const auto& next) {
    return row.type != next.type || row.root != next.root || row.reduction != next.reduction ||
           (next.sample.size < row.sample.size && row.sample.size > first_size);
  });
  return last == rows.end() ? rows : Rows(rows.begin(), last + 1);
}

/// The margin allows for old versions, which printed busbw in both columns.
bool time_contradicts_algbw(const ResultRow& row) {
  constexpr double margin = 2.5;
  const double implied = rate_of(row.sample.size, row.sample.time).GBps();
  return row.busbw.value > 0 && (implied > margin * (row.algbw.value + row.algbw.rounding) ||
                                 implied < (row.algbw.value - row.algbw.rounding) / margin);
}

template <typename Predicate>
void warn_of_rows(Rows rows, Predicate is_doubtful, const std::string& file, std::string_view doubt,
                  Warnings& warnings) {
  const auto first = std::ranges::find_if(rows, is_doubtful);
  if (first == rows.end()) return;
  warnings.push_back(Location{file, first->sample.line}.prefix(
      fmt::format("in {}, {}", counted(std::ranges::count_if(rows, is_doubtful), "row"), doubt)));
}

}  // namespace

void set_variable(Settings& settings, const std::string& variable, std::string_view value) {
  // Every run gets a copy. NCCL has far fewer variables, and its values are shorter.
  constexpr std::size_t most_settings = 512;
  constexpr std::size_t longest_value = 4096;
  if (settings.size() < most_settings || settings.contains(variable)) {
    settings[variable] = printable(value.substr(0, longest_value));
  }
}

std::string test_named_in(std::string_view text) {
  static const RE2 program(
      "(?i)(all_?reduce|all_?gather|reduce_?scatter|broadcast|reduce|all_?to_?allv?|send_?recv|"
      "gather|scatter|hypercube)_perf");
  re2::StringPiece rest(text);
  std::string test;
  for (std::string name; RE2::FindAndConsume(&rest, program, &name); test = name) {
    if (!test.empty() && name != test) return "";
  }
  return test;
}

std::string nccl_of_version_code(int code) {
  // The minor version gained a digit with 2.9.
  const int major_unit = code < 10000 ? 1000 : 10000;
  return fmt::format("nccl@{}.{}.{}", code / major_unit, code % major_unit / 100, code % 100);
}

void append_runs(const Job& job, const std::string& file, std::vector<Run>& runs,
                 Warnings& warnings) {
  if (job.rows.empty()) return;
  Run stated{.where = {file, job.rows.front().sample.line},
             .collective = collective_names().find(job.test),
             .library = job.library,
             .launch = launch_of(job),
             .settings = job.settings};
  if (!job.test.empty() && !stated.collective) {
    warnings.push_back(stated.where.prefix(
        fmt::format("{}_perf is not simulated; its rows are left out", job.test)));
    return;
  }
  fill_placement(job, stated, warnings);
  for (Rows rest = job.rows; !rest.empty();) {
    const Rows sweep = first_sweep(rest);
    rest = rest.subspan(sweep.size());
    Run& run = runs.emplace_back(stated);
    run.where.line = sweep.front().sample.line;
    run.data_type = sweep.front().type;
    run.root = std::max(sweep.front().root.value_or(0), 0);
    for (const ResultRow& row : sweep) run.samples.push_back(row.sample);
    infer_collective_and_ranks(sweep, run, warnings);
    warn_of_rows(sweep, &ResultRow::is_wrong, file,
                 "#wrong is not 0: the results were wrong, so the times may mean nothing",
                 warnings);
    warn_of_rows(sweep, time_contradicts_algbw, file,
                 "size / time is far from algbw. Check that the log is unedited", warnings);
  }
}

}  // namespace collsim::readers
