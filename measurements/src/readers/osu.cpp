// The blocking collectives of the OSU micro-benchmarks: a title, then rows of size and mean latency
// in microseconds. Options add columns for the least and most latency, percentiles and validation.

#include <algorithm>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "readers/formats.hpp"
#include "readers/launchers.hpp"
#include "readers/nccl_tests/line.hpp"
#include "readers/runs.hpp"

namespace collsim::readers {
namespace {

const RE2& osu_title() {
  static const RE2 title(R"((?i)\bOSU (MPI|[NRX]CCL|OpenSHMEM|UPC)\S*\s+(.{0,80}?)\s*Test\b)");
  return title;
}

const RE2& osu_header() {
  static const RE2 header(R"((?i)\bSize[\s|,;]+Avg Latency\s*\(us\))", RE2::Latin1);
  return header;
}

class OsuReader {
 public:
  OsuReader(const TextFile& file, Warnings& warnings) : where_{file.name}, warnings_(warnings) {}

  void read_line(std::string_view raw) {
    static const RE2 command(R"((.*)\bosu_(\w+))");
    static const RE2 type(R"((?i)\bDatatype:\s*MPI_(\w+))");
    ++where_.line;
    const std::string text = part_line(raw, "").output;
    std::string first;
    std::string second;
    if (failure_in(text, where_)) return;
    if (RE2::PartialMatch(text, osu_title(), &first, &second)) {
      read_title(first, second);
    } else if (RE2::PartialMatch(text, type, &first)) {
      open_run().data_type = data_type_names().find(first);
    } else if (RE2::PartialMatch(text, osu_header())) {
      open_run();
    } else if (RE2::PartialMatch(text, command, &first, &second)) {
      stated_ = Run();
      stated_.collective = collective_names().find(second);
      stated_.least_ranks = stated_.most_ranks = launch_request_in(first).processes;
      is_after_command_ = true;
    } else if (!runs_.empty() && runs_.back().unmodelled.empty()) {
      read_row(text);
    }
  }

  std::vector<Run> take() { return std::move(runs_); }

 private:
  void read_title(const std::string& library, std::string name) {
    static const RE2 wording("(?i) Personalized Exchange| Latency$");
    RE2::GlobalReplace(&name, wording, "");
    if (!std::exchange(is_after_command_, false)) stated_ = {};
    stated_.collective = collective_names().find(name);
    if (!stated_.collective) {
      stated_.unmodelled = {fmt::format("OSU's {} test", printable(name))};
    } else if (lower(library) != "mpi") {
      stated_.unmodelled = {fmt::format("OSU's {} tests (a wait after each call)", library)};
    }
    begin_run();
  }

  void begin_run() {
    Run& run = runs_.emplace_back(stated_);
    run.where = where_;
    run.library = "mpi";
    run.convention = Convention::osu;
    if (run.collective && !reduces(*run.collective)) run.data_type = DataType::int8;
  }

  /// A title, a data type and a header may each be the first line of a table.
  Run& open_run() {
    if (runs_.empty() || !runs_.back().samples.empty()) begin_run();
    return runs_.back();
  }

  void read_row(std::string_view text) {
    static const RE2 row(
        R"(^(?:.*[:\]>])?[\s|]*(\d+)(?:[\s|,;]+([-+.\d][^\s|,;]*|nan|inf)(.*))?[\s|]*$)");
    static const RE2 failed(R"((?i)\bfail)");
    std::string size_cell;
    std::string time_cell;
    std::string rest;
    if (!RE2::PartialMatch(text, row, &size_cell, &time_cell, &rest)) return;
    Run& run = runs_.back();
    // Every latency is printed with decimals.
    if (time_cell.empty() || (rest.empty() && to_integer(time_cell))) {
      warnings_.push_back(where_.prefix("the row is cut off; left out"));
      return mark_cut(run, where_);
    }
    unmark_cut(run);
    located(where_, [&] {
      const Bytes size = parse_size(size_cell);
      run.samples.push_back({size, parse_time(time_cell, microsecond, size), where_.line});
    });
    if (RE2::PartialMatch(rest, failed)) mark_last_sample_wrong(run);
  }

  Location where_;
  Warnings& warnings_;
  Run stated_;  ///< by the last command line and title
  bool is_after_command_ = false;
  std::vector<Run> runs_;
};

std::vector<Run> read_osu(const TextFile& file, Warnings& warnings) {
  OsuReader reader(file, warnings);
  for (const std::string_view line : lines_of(file.text)) reader.read_line(line);
  std::vector<Run> runs = reader.take();
  finish_printed_tables(file, runs);
  return runs;
}

bool is_osu(std::string_view text) {
  return RE2::PartialMatch(text, osu_title()) || RE2::PartialMatch(text, osu_header());
}

}  // namespace

const Format osu{
    .name = "osu",
    .expects = "the output of an OSU collective benchmark, from its title or header on",
    .recognises = is_osu,
    .read = read_osu};

}  // namespace collsim::readers
