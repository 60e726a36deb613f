#pragma once

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collsim/core/error.hpp"
#include "collsim/core/files.hpp"

namespace collsim {

struct ProcessCaps {
  int cpu_seconds;
  Bytes memory;
};

struct ProcessCost {
  double cpu_seconds = 0;
  Bytes memory = 0;     ///< at its peak
  std::string failure;  ///< empty if it exited with 0
  std::string output;
};

/// Runs a program to its end, or to a cap, in the current folder.
inline ProcessCost run_process(std::vector<std::string> words, ProcessCaps caps) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const pid_t child = fork();
  if (child < 0) throw RuntimeFailure("no process could be started");
  if (child == 0) {
    const auto seconds = static_cast<rlim_t>(caps.cpu_seconds);
    const rlimit time{seconds, seconds + 1};
    const rlimit memory{static_cast<rlim_t>(caps.memory), static_cast<rlim_t>(caps.memory)};
    const rlimit no_core{};
    setrlimit(RLIMIT_CPU, &time);
    setrlimit(RLIMIT_AS, &memory);
    setrlimit(RLIMIT_CORE, &no_core);
    // ASTRA-sim keeps a file open for each rank.
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    // For a program that hangs without using the CPU.
    alarm(10 * caps.cpu_seconds);
    dup2(creat("output.txt", S_IRUSR | S_IWUSR), STDOUT_FILENO);
    dup2(creat("errors.txt", S_IRUSR | S_IWUSR), STDERR_FILENO);
    execv(arguments.front(), arguments.data());
    _exit(127);
  }
  int status = 0;
  rusage usage{};
  wait4(child, &status, 0, &usage);
  const auto seconds_of = [](timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  ProcessCost cost{seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), usage.ru_maxrss * KiB};
  if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGXCPU || WTERMSIG(status) == SIGALRM)) {
    cost.failure = fmt::format("not done in {} s", caps.cpu_seconds);
  } else if (status != 0) {
    const std::string errors = read_text_file("errors.txt").text;
    cost.failure = errors.find("bad_alloc") != std::string::npos
                       ? "out of memory at " + format_size(caps.memory)
                       : "failed: " + errors.substr(0, errors.find('\n'));
  } else {
    cost.output = read_text_file("output.txt").text;
  }
  return cost;
}

/// A new folder that is the current one until it is removed.
class ScratchFolder {
 public:
  ScratchFolder() : path_(std::filesystem::temp_directory_path() / "collsim-bench-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw RuntimeFailure("no scratch folder could be made");
    std::filesystem::current_path(path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

 private:
  std::string path_;
};

}  // namespace collsim
