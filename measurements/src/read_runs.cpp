#include "collsim/measurements/read_runs.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <re2/re2.h>

#include "collsim/core/file_kind.hpp"
#include "collsim/core/paths.hpp"
#include "collsim/core/progress.hpp"
#include "collsim/core/text.hpp"
#include "collsim/measurements/read_measurements.hpp"
#include "collsim/traces/readers/trace_file.hpp"

namespace collsim {
namespace {

struct InputFile {
  std::filesystem::path path;
  bool is_named = false;  ///< by the user, and not just found in a folder
  std::vector<Run> runs;
  bool is_stray = false;  ///< plainly no benchmark's output
  bool is_empty = false;
  bool has_nccl_warning = false;
};

constexpr std::size_t most_logs = 100'000;

std::vector<InputFile> list_inputs(std::span<const std::string> paths) {
  std::vector<InputFile> inputs;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    std::error_code absent;
    const bool is_folder = std::filesystem::is_directory(path, absent);
    for (const std::string& file : is_folder ? files_below(path, most_logs) : std::vector{path}) {
      if (seen.insert(file).second) inputs.push_back({file, !is_folder});
    }
  }
  return inputs;
}

/// These quote rows and messages that are no results of their own.
bool is_note_or_script(const std::filesystem::path& path) {
  static const RE2 name(
      R"((?i)(?:readme|notes|makefile)(?:\..*)?|.*\.(?:(?:ba)?sh|py|sbatch|slurm|ya?ml))");
  return RE2::FullMatch(path.filename().string(), name);
}

bool is_own_output(const TextFile& file) {
  static const RE2 own_columns(
      R"(^[\w,.]*\b(?:predicted_us|low_us|old_us|transit_us|library_time_us|on_frontier|misfit|)"
      R"(uncertainty)\b[\w,.]*\r?\n)",
      RE2::Latin1);
  const std::optional<FileKind> kind = file_kind_of(std::string_view(file.text).substr(0, MiB));
  if (kind) return kind != FileKind::replay_result;
  return RE2::PartialMatch(file.text, own_columns);
}

/// The shell makes the file for `> report.txt` before the command starts.
bool receives_output(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::equivalent(path, "/dev/stdout", absent) ||
         std::filesystem::equivalent(path, "/dev/stderr", absent);
}

bool is_named_as_log(const std::filesystem::path& path) {
  static const RE2 name(R"(.*\.(?:log|out)(?:\.gz)?)");
  return RE2::FullMatch(path.filename().string(), name);
}

/// Also reads a gzipped log, and one that a node's crash left padded with zeros.
TextFile read_log_file(const std::filesystem::path& path) try {
  return read_text_file(path);
} catch (const InputError&) {
  std::error_code absent;
  if (!is_named_as_log(path) || std::filesystem::file_size(path, absent) > largest_text_file) throw;
  std::string text = traces::load_head(path, largest_text_file + 1).bytes;
  const bool is_too_large = std::ssize(text) > largest_text_file;
  text.erase(text.find_last_not_of('\0') + 1);
  if (is_too_large || text.find('\0') != std::string::npos) throw;
  return {path, std::move(text)};
}

/// A pattern such as logs/* names the same strays as its folder does.
void read_input(InputFile& input, bool is_alone, std::string_view format, Warnings& warnings) {
  const bool is_note = !is_alone && is_note_or_script(input.path);
  input.is_stray = (is_note && !input.is_named) || (!is_alone && receives_output(input.path));
  if (input.is_stray) return;
  TextFile file;
  try {
    file = read_log_file(input.path);
  } catch (const InputError&) {
    if (input.is_named || is_named_as_log(input.path)) throw;
    input.is_stray = true;
    return;
  }
  input.is_empty = file.text.find_first_not_of(" \t\r\n") == std::string::npos;
  input.is_stray = !is_alone && is_own_output(file);
  if (input.is_stray) return;
  if (is_alone && !input.is_empty) {
    input.runs = read_measurements(file, format, warnings);
    return;
  }
  try {
    input.runs = find_measurements(file, format, warnings);
  } catch (const InputError&) {
    // --format is not meant for a folder's strays.
    if (Warnings unused;
        input.is_named || format.empty() || !find_measurements(file, "", unused).empty())
      throw;
  }
  const bool has_rows =
      std::ranges::any_of(input.runs, [](const Run& run) { return !run.samples.empty(); });
  input.is_stray =
      !has_rows && (is_note || file.text.starts_with("#!") || quotes_a_failure(file.text));
  if (input.is_stray) input.runs.clear();
  if (!input.runs.empty()) return;
  input.has_nccl_warning = contains(file.text, "NCCL WARN") && contains(file.text, "NCCL INFO");
  // Only rank 0 prints rows, and a job's error output has none.
  static const RE2 error_output(R"((?i)(?:.*[._-])?(?:std)?err(?:ors?)?(?:[._-].*)?)");
  input.is_stray = input.is_stray || contains(file.text, "Destroy COMPLETE") ||
                   (!is_alone && RE2::FullMatch(input.path.filename().string(), error_output));
}

/// The same for rack5.log and rack12.log.
std::string name_pattern_of(const std::filesystem::path& path) {
  static const RE2 number(R"(\d+)");
  std::string name = path.filename();
  RE2::GlobalReplace(&name, number, "0");
  return name;
}

/// A job that dies at its start leaves a file that only its name shows to be a log.
void add_lost_runs(std::vector<InputFile>& inputs) {
  std::set<std::string> patterns;
  std::set<std::string> extensions{".log", ".out"};
  for (const InputFile& input : inputs) {
    if (input.runs.empty() || input.runs.back().samples.empty()) continue;
    patterns.insert(name_pattern_of(input.path));
    if (input.path.has_extension()) extensions.insert(input.path.extension());
  }
  for (InputFile& input : inputs) {
    if (!input.runs.empty() || input.is_stray) continue;
    const std::string extension = input.path.extension();
    const bool is_lost =
        patterns.contains(name_pattern_of(input.path)) ||
        ((input.is_empty || input.has_nccl_warning) && extensions.contains(extension)) ||
        (input.is_named && (extension == ".log" || extension == ".out")) ||
        (input.is_empty && inputs.size() == 1 && input.is_named);
    if (!is_lost) continue;
    const Location where{input.path == "-" ? "standard input" : input.path.string()};
    std::string detail = input.is_empty ? "the file is empty" : "the file holds no measurements";
    input.runs.push_back(
        {.where = where,
         .failure = RunFailure{
             .kind = FailureKind::stopped_early, .where = where, .detail = std::move(detail)}});
  }
}

}  // namespace

std::vector<Run> read_runs(std::span<const std::string> paths, std::string_view format,
                           Warnings& warnings) {
  constexpr std::size_t most_named = 20;
  std::vector<InputFile> inputs = list_inputs(paths);
  for (InputFile& input : inputs) {
    check_stop();
    read_input(input, inputs.size() == 1 && input.is_named, format, warnings);
  }
  add_lost_runs(inputs);
  std::vector<Run> runs;
  std::vector<std::string> passed_over;
  for (InputFile& input : inputs) {
    // Reading it again raises the error that says what to give.
    if (input.runs.empty() && input.is_named && !input.is_stray && !input.is_empty)
      input.runs = read_measurements(read_log_file(input.path), format, warnings);
    if (input.runs.empty()) passed_over.push_back(input.path);
    std::ranges::move(input.runs, std::back_inserter(runs));
  }
  if (!passed_over.empty()) {
    const auto named = std::span(passed_over).first(std::min(passed_over.size(), most_named));
    warn_once(warnings,
              fmt::format("passed over {} that no benchmark wrote: {}{}",
                          counted(std::ssize(passed_over), "file"), fmt::join(named, ", "),
                          named.size() < passed_over.size() ? ", ..." : ""));
  }
  if (runs.empty() && !paths.empty()) {
    throw InputError("{}: no measurements found. Give the logs of a benchmark, or their folder",
                     paths.front());
  }
  return runs;
}

std::vector<std::string> nccl_tests_logs_in(const std::string& folder) {
  static const RE2 log_name(R"(.*\.(?:log|out|txt))");
  std::vector<std::string> logs = files_below(folder, most_logs);
  std::erase_if(logs, [](const std::string& path) {
    try {
      return !RE2::FullMatch(path, log_name) ||
             !contains(read_text_file(path).text, "# Using devices");
    } catch (const InputError&) {
      return true;
    }
  });
  return logs;
}

void apply_collective(Collective collective, std::vector<Run>& runs, Warnings& warnings) {
  bool fills_a_gap = false;
  for (Run& run : runs) {
    if (run.collective || run.samples.empty() || run.failure) continue;
    run.collective = located(run.where, [&] { return collective_of(run, collective); });
    fills_a_gap = true;
  }
  const auto is_other = [&](const Run& run) {
    return run.collective && run.collective != collective;
  };
  if (fills_a_gap || runs.empty()) return;
  if (std::ranges::all_of(runs, is_other)) {
    throw InputError(
        "{}", runs.front().where.prefix(fmt::format(
                  "these rows are of {}, not {}. Drop {}, or give another file",
                  name_of(*runs.front().collective), name_of(collective), flag::collective)));
  }
  if (const auto others = std::erase_if(runs, is_other); others > 0) {
    warn_once(warnings,
              fmt::format("{} {} leaves out {} of other collectives", flag::collective,
                          name_of(collective), counted(static_cast<std::int64_t>(others), "run")));
  }
}

}  // namespace collsim
