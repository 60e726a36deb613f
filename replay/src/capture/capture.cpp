#include "collsim/replay/capture.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <iostream>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/environment.hpp"
#include "capture/names.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/capture/folder.hpp"

namespace collsim {
namespace {

std::atomic<pid_t> captured_job = 0;

/// While one exists, signals that are meant to end the job go to it, and this process outlives it.
class SignalRelay {
 public:
  SignalRelay() {
    struct sigaction relay = {};
    relay.sa_flags = SA_SIGINFO | SA_RESTART;
    relay.sa_sigaction = [](int signal, siginfo_t* origin, void* /*context*/) {
      // The terminal has signalled the job already, and mpirun takes a second Ctrl-C badly.
      if (origin->si_code != SI_KERNEL && captured_job > 0) kill(captured_job, signal);
    };
    for (std::size_t i = 0; i < relayed.size(); ++i) {
      sigaction(relayed[i], nullptr, &before_[i]);
      // What nohup ignores, the job must ignore too.
      if (before_[i].sa_handler != SIG_IGN) sigaction(relayed[i], &relay, nullptr);
    }
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay() {
    captured_job = 0;
    for (std::size_t i = 0; i < relayed.size(); ++i) sigaction(relayed[i], &before_[i], nullptr);
  }

 private:
  static constexpr std::array relayed{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  std::array<struct sigaction, relayed.size()> before_{};
};

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

capture::Variables prepare_capture(const CaptureRequest& request, Warnings& warnings) {
  if (request.command.empty()) {
    throw InputError("give the command after --, as in `capture -o trace -- mpirun -n 4 ./solver`");
  }
  if (request.limit < 4 * KiB || request.limit >= 4 * GiB) {
    throw InputError("--limit is {}. Give 4 KiB or more, and less than the 4 GiB that can be read",
                     format_size(request.limit));
  }
  capture::Variables variables = capture::plugin_variables(request, warnings);
  variables[capture::folder_variable] = capture::prepare_folder(request);
  return variables;
}

InputError cannot_run(const std::string& program, int error) {
  return InputError("{} cannot be run ({}). Check the command after --", quote(program),
                    std::strerror(error));
}

}  // namespace

Capture run_captured(const CaptureRequest& request, Warnings& warnings) {
  capture::Variables variables = prepare_capture(request, warnings);
  std::vector<std::string> command = request.command;
  variables.merge(capture::forwarding_of(variables, command));
  std::vector<std::string> environment = capture::environment_with(variables);
  int status = 0;
  {
    const SignalRelay relay;
    pid_t job = 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (request.output_goes_to_errors) {
      posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    }
    const int error =
        posix_spawnp(&job, command.front().c_str(), &actions, nullptr,
                     null_terminated(command).data(), null_terminated(environment).data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw cannot_run(command.front(), error);
    captured_job = job;
    while (waitpid(job, &status, 0) < 0 && errno == EINTR) {
    }
  }
  constexpr int after_a_signal = 128;
  return {WIFSIGNALED(status) ? after_a_signal + WTERMSIG(status) : WEXITSTATUS(status),
          capture::survey_folder(variables[capture::folder_variable], warnings)};
}

bool is_launched_rank() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_STEP_NUM_TASKS", "LOCAL_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

void become_captured(const CaptureRequest& request) {
  Warnings warnings;
  capture::Variables variables = prepare_capture(request, warnings);
  std::vector<std::string> command = request.command;
  variables.merge(capture::forwarding_of(variables, command));
  std::vector<std::string> environment = capture::environment_with(variables);
  for (const std::string& warning : warnings) std::cerr << "warning: " + printable(warning) + "\n";
  execvpe(command.front().c_str(), null_terminated(command).data(),
          null_terminated(environment).data());
  throw cannot_run(command.front(), errno);
}

}  // namespace collsim
