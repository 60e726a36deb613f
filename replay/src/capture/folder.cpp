#include "collsim/replay/capture/folder.hpp"

#include <fstream>
#include <map>

#include <unistd.h>

#include "capture/names.hpp"
#include "collsim/core/text.hpp"
#include "collsim/traces/readers/capture/capture_nccl_times.hpp"
#include "collsim/traces/readers/trace_file.hpp"

namespace collsim::capture {
namespace {

constexpr std::string_view index_name = "capture.index";

std::vector<std::filesystem::path> logs_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> logs;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(log_extension) || name.ends_with(fmt::format("{}.gz", log_extension))) {
      logs.push_back(entry.path());
    }
  }
  return logs;
}

/// Says which calls have no times or were not seen, as the trace's notes will. One log is in memory
/// at a time.
void warn_of_gaps(const std::vector<std::filesystem::path>& nccl_logs, Warnings& warnings) {
  std::map<std::string, std::int64_t> notes;
  for (const std::filesystem::path& path : nccl_logs) {
    try {
      traces::CaptureLog log = traces::read_capture_log(traces::load_trace_file(path));
      traces::settle_nccl_times(log);
      for (const auto& [note, count] : log.notes) notes[note] += count;
    } catch (const InputError& error) {
      warn_once(warnings, error.what());
    }
  }
  for (const auto& [note, count] : notes) warn_once(warnings, fmt::format("{} ({})", note, count));
}

}  // namespace

std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files = logs_in(folder);
  files.push_back(folder / index_name);
  return files;
}

bool is_named_as_log(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.starts_with("mpi-") || name.starts_with("nccl-");
}

std::filesystem::path prepare_folder(const CaptureRequest& request) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!request.folder.empty()) fs::create_directories(request.folder, error);
  if (!error && access(request.folder.c_str(), R_OK | W_OK | X_OK) != 0) {
    error = {errno, std::generic_category()};
  }
  if (error) {
    throw InputError("{}: cannot be used as a folder ({}). Give -o another path", request.folder,
                     error.message());
  }
  fs::path folder = fs::absolute(request.folder);
  const std::vector<fs::path> earlier = logs_in(folder);
  if (!earlier.empty() && !request.overwrites) {
    throw InputError("{} holds an earlier capture. Give -o another folder, or add {}",
                     request.folder, flag::overwrite);
  }
  for (const fs::path& log : earlier) fs::remove(log);
  // Every rank writes the same bytes to the same place, so none needs to know of the others.
  constexpr std::string_view index = "collsim-capture-index 1\n";
  const fs::path path = folder / index_name;
  std::ofstream(path, std::ios::app).close();
  if (!(std::ofstream(path, std::ios::in) << index << std::flush)) {
    throw RuntimeFailure(fmt::format("{}: writing failed. Is the disk full?", path.string()));
  }
  return folder;
}

std::vector<CapturedLogs> survey_folder(const std::filesystem::path& folder, Warnings& warnings) {
  std::map<std::string, std::pair<CapturedLogs, int>> libraries;
  std::vector<std::filesystem::path> nccl_logs;
  for (const std::filesystem::path& path : logs_in(folder)) {
    std::string mark;
    std::string word;
    std::string library;
    int ranks = 0;
    std::ifstream file(path);
    std::getline(file, mark);
    if (!(file >> word >> library >> word >> word >> ranks)) continue;
    if (library.starts_with("nccl")) nccl_logs.push_back(path);
    auto& [logs, expected] = libraries[library];
    logs = {printable(library), logs.processes + 1,
            logs.bytes + static_cast<Bytes>(std::filesystem::file_size(path))};
    expected = std::max(expected, ranks);
  }
  warn_of_gaps(nccl_logs, warnings);
  constexpr std::string_view remedy =
      "Logs on hosts that do not share the folder must be copied into it. If the launcher passes "
      "no environment on, put it first, as in `mpirun collsim capture -o DIR -- PROGRAM`";
  std::vector<CapturedLogs> all;
  for (const auto& [library, found] : libraries) {
    const auto& [logs, expected] = found;
    all.push_back(logs);
    if (logs.processes >= expected) continue;
    warn_once(warnings, fmt::format("only {} of {} processes left a log of {} here. {}",
                                    logs.processes, expected, logs.library, remedy));
  }
  if (all.empty()) {
    warn_once(warnings, fmt::format("nothing was recorded: that takes NCCL 2.23 or later, or MPI "
                                    "as a shared library. {}",
                                    remedy));
  }
  return all;
}

}  // namespace collsim::capture
