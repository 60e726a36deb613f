// The text that nccl-tests and rccl-tests print. Any part of it may be missing, and other text may
// stand around it and before each line, so every pattern is searched for and none is anchored.

#include <algorithm>
#include <cstdint>

#include <re2/re2.h>

#include "collsim/calibration/readers/formats.hpp"
#include "collsim/calibration/readers/nccl_tests/job.hpp"
#include "collsim/calibration/readers/nccl_tests/line.hpp"
#include "collsim/calibration/readers/nccl_tests/row.hpp"
#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim::readers {
namespace {

/// The parts of a job's output, in order. A step back means that another job has begun.
enum class Part : std::uint8_t { command, parameters, devices, header, rows, footer };

class LogReader {
 public:
  LogReader(const TextFile& file, Warnings& warnings) : where_{file.name}, warnings_(warnings) {}

  void read_line(std::string_view text) {
    ++where_.line;
    const std::string_view host =
        job_.devices.empty() ? std::string_view() : job_.devices.begin()->second.host;
    const LogLine line = part_line(text, host);
    if (!read_row(line.output) && !read_header(line.output) && !read_device(line.output) &&
        !read_parameters(line.output) && !read_footer(line.output)) {
      read_command(line.output);
      read_library(line.output);
    }
    if (!line.debug.empty()) {
      read_library(line.debug);
      read_reported_setting(line.debug);
    }
  }

  std::vector<Run> finish() {
    end_job();
    return std::move(runs_);
  }

 private:
  void end_row() {
    if (!row_) return;
    const Location where{where_.file, row_->line()};
    if (auto row = located(where, [&] { return row_->parse(); })) {
      job_.rows.push_back(std::move(*row));
    } else {
      warnings_.push_back(where.prefix("the row is cut off before its time ends; left out"));
    }
    row_.reset();
  }

  void end_job() {
    end_row();
    if (!job_.rows.empty()) job_.settings.insert(exported_.begin(), exported_.end());
    append_runs(job_, where_.file, runs_, warnings_);
    job_ = {};
    header_.reset();
    part_ = Part::command;
  }

  void end_job_from(Part part) {
    if (part_ >= part) end_job();
  }

  bool read_row(std::string_view text) {
    if (RowCells::start(text, where_.line, header_)) {
      end_row();
      end_job_from(Part::footer);
      row_ = RowCells::start(text, where_.line, header_);
      part_ = Part::rows;
      return true;
    }
    if (row_ && row_->extend(text)) return true;
    if (!has_result_cells(text)) return false;
    warnings_.push_back(where_.prefix("a row without a readable size, count and type; left out"));
    return true;
  }

  bool read_header(std::string_view text) {
    static const RE2 header(R"((?i)\b(size|bytes)[\s|]+(?:count|N)[\s|]+type\b(.*)algbw)");
    std::string first;
    std::string rest;
    if (!RE2::PartialMatch(text, header, &first, &rest)) return false;
    if (contains(rest, "cputime")) throw InputError("{}", where_.prefix(cpu_time_refusal));
    end_job_from(Part::rows);
    header_ = {contains(lower(rest), "root"), lower(first) == "size"};
    part_ = Part::header;
    return true;
  }

  bool read_device(std::string_view text) {
    static const RE2 device(
        R"(\bRank\s+(\d+)\s+(?:Group\s+(\d+)\s+)?(?:Pid\s+\S+\s+)?on\s+(\S+)\s+device\s+(\d+)\s+)"
        R"(\[[^\]]*\](.{0,100}))");
    static const RE2 elision(R"((?:^|\s)[#<(\[]*(?:\.\.\.+|\x{2026}|\x{22EE})[>)\]]*(?:\s|$))");
    int rank = 0;
    std::string group;
    ListedDevice listed;
    if (!RE2::PartialMatch(text, device, &rank, &group, &listed.host, &listed.index,
                           &listed.name) ||
        rank >= most_gpus || listed.index >= most_gpus) {
      if (part_ == Part::devices && RE2::PartialMatch(text, elision)) {
        job_.device_list_is_cut = true;
      }
      return false;
    }
    end_job_from(rank == 0 && job_.devices.contains(0) ? Part::devices : Part::rows);
    if (const auto number = to_integer(group); number && *number < most_gpus) {
      listed.group = static_cast<int>(*number);
    }
    listed.name = printable(trim(listed.name));
    job_.devices[rank] = std::move(listed);
    job_.device_list_is_cut = false;
    part_ = Part::devices;
    return true;
  }

  bool read_parameters(std::string_view text) {
    static const RE2 parameters(R"(\bnThreads?:?\s+(\d{1,4})\s+nGpus:?\s+(\d{1,4})\b)");
    static const RE2 graph(R"(\bgraph:\s*[1-9])");
    int threads = 0;
    int gpus = 0;
    if (!RE2::PartialMatch(text, parameters, &threads, &gpus)) return false;
    end_job_from(Part::parameters);
    job_.threads = threads;
    job_.gpus_per_thread = gpus;
    job_.uses_graph = RE2::PartialMatch(text, graph);
    part_ = Part::parameters;
    return true;
  }

  bool read_footer(std::string_view text) {
    if (contains(text, "Errors with asterisks")) {
      job_.library = "rccl";
    } else if (contains(text, "Collective test concluded")) {
      if (std::string test = test_named_in(text); !test.empty()) job_.test = std::move(test);
    } else if (!contains(text, "Avg bus bandwidth") && !contains(text, "Out of bounds values")) {
      return false;
    }
    part_ = Part::footer;
    return true;
  }

  /// A command line, a banner, or a heading that names the program.
  void read_command(std::string_view text) {
    static const RE2 invocation(R"(_perf\S*\s+--?[a-zA-Z]|Collective test starting)");
    static const RE2 assignment(R"re(\b(NCCL_\w{1,80})=(?:"([^"]*)"|'([^']*)'|([^\s"';`]+)))re");
    if (const std::string test = test_named_in(text); !test.empty()) {
      end_job_from(RE2::PartialMatch(text, invocation) ? Part::parameters : Part::rows);
      if (part_ == Part::command || job_.test.empty()) job_.test = test;
    }
    if (contains(text, "unset NCCL_")) {
      end_job_from(Part::rows);
      for (const auto word : split(text, " \t;")) exported_.erase(std::string(word));
    }
    const bool is_export = contains(text, "export ");
    re2::StringPiece rest(text);
    for (std::string variable, doubly_quoted, quoted, bare;
         RE2::FindAndConsume(&rest, assignment, &variable, &doubly_quoted, &quoted, &bare);) {
      end_job_from(Part::rows);
      const std::string value = fmt::format("{}{}{}", doubly_quoted, quoted, bare);
      // What a shell variable held is not in the log.
      if (!contains(value, "$"))
        set_variable(is_export ? exported_ : job_.settings, variable, value);
    }
  }

  void read_library(std::string_view text) {
    static const RE2 rccl(R"(\bRCCL version|\brccl-tests:? [vV]ersion)");
    static const RE2 version(R"(\bNCCL version:? (\d{1,3}\.\d{1,3}\.\d{1,3}))");
    static const RE2 version_code(R"(\bnccl-library=(\d+))");
    std::string library;
    if (int code = 0; RE2::PartialMatch(text, version_code, &code)) {
      end_job_from(Part::parameters);
      library = nccl_of_version_code(code);
    } else if (RE2::PartialMatch(text, version, &library)) {
      library = "nccl@" + library;
    }
    if (RE2::PartialMatch(text, rccl)) library = "rccl";
    if (library.empty()) return;
    end_job_from(library == job_.library || job_.library.empty() ? Part::footer : Part::rows);
    if (job_.library != "rccl") job_.library = library;
  }

  void read_reported_setting(std::string_view text) {
    static const RE2 by_environment(R"(\b(NCCL_\w{1,80}) set by environment to (.*?)\.?\s*$)");
    static const RE2 by_plugin(
        R"re(\bSetting (NCCL_\w{1,80}) (?:environment variable )?to "?([^\s"]+))re");
    std::string variable;
    std::string value;
    if (RE2::PartialMatch(text, by_environment, &variable, &value) ||
        RE2::PartialMatch(text, by_plugin, &variable, &value)) {
      end_job_from(Part::footer);
      set_variable(job_.settings, variable, value);
    }
  }

  Location where_;
  Warnings& warnings_;
  std::vector<Run> runs_;
  Job job_;
  Settings exported_;  ///< these outlast a job
  Part part_ = Part::command;
  std::optional<ColumnHeader> header_;
  std::optional<RowCells> row_;
};

std::vector<Run> read_log(const TextFile& file, Warnings& warnings) {
  LogReader reader(file, warnings);
  for (const std::string_view line : lines_of(file.text)) reader.read_line(line);
  return reader.finish();
}

bool is_log(std::string_view text) {
  return contains(text, "busbw") || contains(text, "nThread") ||
         std::ranges::any_of(lines_of(text), [](std::string_view line) {
           return RowCells::start(part_line(line, "").output, 0, {}).has_value();
         });
}

}  // namespace

const Format nccl_tests{
    .name = "nccl-tests",
    .expects =
        "the output of an nccl-tests run that got as far as its rows of size, count, type "
        "and time",
    .recognises = is_log,
    .read = read_log};

}  // namespace collsim::readers
