// What `collsim capture` adds to a call: the same programs with and without it, in turns.

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <fmt/format.h>

#include "collsim/core/error.hpp"
#include "collsim/core/statistics.hpp"

namespace {

using namespace collsim;
namespace fs = std::filesystem;

/// The time that the command prints first.
double microseconds_of(const std::string& command) {
  FILE* output = popen(command.c_str(), "r");
  std::string text;
  for (int c = 0; (c = std::fgetc(output)) != EOF;) text += static_cast<char>(c);
  const double time = std::strtod(text.c_str(), nullptr);
  if (pclose(output) != 0 || time <= 0) throw RuntimeFailure("failed: " + command);
  return time;
}

/// `setting` is for the run without a capture.
void measure(std::string_view what, const std::string& command, int calls, int processes,
             std::string_view setting = "") {
  constexpr int turns = 5;
  const std::string folder = "capture-overhead";
  std::vector<double> plain;
  std::vector<double> captured;
  for (int turn = 0; turn < turns; ++turn) {
    plain.push_back(microseconds_of(fmt::format("{} {}", setting, command)));
    captured.push_back(microseconds_of(
        fmt::format("bin/collsim capture -o {} --overwrite -- {}", folder, command)));
  }
  double bytes = 0;
  for (const auto& entry : fs::directory_iterator(folder))
    bytes += static_cast<double>(entry.file_size());
  fs::remove_all(folder);
  fmt::print("| {} | {:.2f} | {:.2f} | {:+.2f} | {:.0f} |\n", what, median(plain), median(captured),
             median(captured) - median(plain), bytes / calls / processes);
}

}  // namespace

int main() try {
  fs::current_path(fs::read_symlink("/proc/self/exe").parent_path().parent_path());
  setenv("OMPI_ALLOW_RUN_AS_ROOT", "1", 1);
  setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1", 1);
  fmt::print(
      "| Call | Plain, us | Captured, us | Added, us | Log, bytes a call "
      "|\n|---|---|---|---|---|\n");
  if (fs::exists("bin/capture_mpi_job")) {
    const auto job = [](std::string_view what, std::string_view kind, int bytes, int calls) {
      measure(what,
              fmt::format("mpirun -n 2 --oversubscribe --mca pml ob1 --mca btl self,vader "
                          "bin/capture_mpi_job {} {} {}",
                          kind, bytes, calls),
              calls, 2);
    };
    job("MPI all-reduce of 8 B", "sum", 8, 200'000);
    job("MPI all-reduce of 1 MiB", "sum", 1 << 20, 1000);
    job("MPI receive, send and wait, 8 B", "exchange", 8, 200'000);
  }
  if (fs::exists("bin/capture_nccl_double")) {
    measure("NCCL's events for a call on 16 channels, from the double",
            "env RANK=0 WORLD_SIZE=4 bin/capture_nccl_double 5 flood100000 2>/dev/null", 100'000, 1,
            "NCCL_PROFILER_PLUGIN=lib/collsim/libcollsim-capture-nccl.so");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 3;
}
