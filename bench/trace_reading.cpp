// How fast Kineto's JSON is read, and in how much memory, as the number of rank files grows. One
// real rank's file is unpacked and copied for each rank. Each row runs in a process of its own,
// and gives the best of five times.
// usage: bench_trace_reading [KINETO_FILE [MOST_FILES]]

#include <chrono>
#include <cstdio>
#include <ctime>
#include <filesystem>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collsim/core/files.hpp"
#include "collsim/core/text.hpp"
#include "collsim/traces/read_trace.hpp"
#include "collsim/traces/readers/trace_file.hpp"
#include "data_sets.hpp"

namespace collsim {
namespace {

/// Changes the number after the first mention of `key`.
void set_number(std::string& text, std::string_view key, int value) {
  const std::size_t first = text.find_first_of("0123456789", text.find(key));
  if (first == std::string::npos) throw InputError("the file has no {}. Give one of a rank", key);
  text.replace(first, text.find_first_not_of("0123456789", first) - first, std::to_string(value));
}

std::string rank_path(const std::string& folder, int rank) {
  return fmt::format("{}/rank{}.json", folder, rank);
}

void write_ranks(const std::string& source, const std::string& folder, int ranks) {
  std::string text = traces::load_trace_file(source).bytes;
  set_number(text, R"("world_size")", ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    set_number(text, R"("rank")", rank);
    write_file(rank_path(folder, rank), text);
  }
}

Bytes bytes_held_by(const Trace& trace) {
  std::size_t bytes = 0;
  for (const Program& program : trace.programs) {
    for (const Operation& operation : program.operations) {
      bytes += sizeof operation + operation.name.size() + operation.after.size() * sizeof(int);
    }
  }
  return static_cast<Bytes>(bytes);
}

void measure_reading(const std::string& folder, int files) {
  std::vector<std::string> paths;
  double megabytes = 0;
  for (int rank = 0; rank < files; ++rank) {
    paths.push_back(rank_path(folder, rank));
    megabytes += static_cast<double>(std::filesystem::file_size(paths.back())) / 1e6;
  }
  Seconds wall = Seconds::max();
  double cpu_seconds = wall.count();
  Bytes kept = 0;
  for (int repeat = 0; repeat < 5; ++repeat) {
    Warnings warnings;
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t cpu_start = std::clock();
    const Trace trace = read_trace(paths, "", warnings);
    cpu_seconds =
        std::min(cpu_seconds, static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC);
    wall = std::min<Seconds>(wall, std::chrono::steady_clock::now() - start);
    kept = bytes_held_by(trace);
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:>5} {:>8.0f} {:>9.0f} {:>8.0f} {:>8.0f} {:>9.0f}\n", files, megabytes,
             megabytes / cpu_seconds, megabytes / wall.count(),
             static_cast<double>(usage.ru_maxrss * KiB) / 1e6, static_cast<double>(kept) / 1e6);
}

template <typename Work>
bool in_own_process(Work work) {
  std::fflush(stdout);
  if (fork() == 0) {
    int status = 0;
    try {
      work();
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      status = 1;
    }
    std::fflush(stdout);
    _exit(status);
  }
  int status = 1;
  wait(&status);
  return status == 0;
}

bool print_reading_table(const std::string& source, int most_files) {
  const std::string folder =
      std::filesystem::temp_directory_path() / fmt::format("collsim-reading-{}", getpid());
  std::filesystem::create_directory(folder);
  bool holds = in_own_process([&] { write_ranks(source, folder, most_files); });
  fmt::print("files  read MB  MB/CPU s     MB/s  peak MB  trace MB\n");
  for (int files = 1; holds && files <= most_files; files *= 2) {
    holds = in_own_process([&] { measure_reading(folder, files); });
  }
  std::filesystem::remove_all(folder);
  return holds;
}

}  // namespace
}  // namespace collsim

int main(int argc, char** argv) try {
  const std::string source =
      argc > 1 ? argv[1] : collsim::bench::data_folder() + "/traces/kineto/a100-2022-rank3.json.gz";
  if (argc == 1 && !std::filesystem::exists(source)) {
    fmt::print("skipped: COLLSIM_DATA is absent\n");
    return 0;
  }
  const int most_files = argc > 2 ? collsim::parse_count(argv[2], "MOST_FILES", 1, 4096) : 16;
  return collsim::print_reading_table(source, most_files) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
