#include "collsim/replay/capture.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <iostream>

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

Variables prepare_capture(const CaptureRequest& request, Warnings& warnings) {
  if (request.command.empty()) {
    throw InputError("give the command after --, as in `capture -o trace -- mpirun -n 4 ./solver`");
  }
  if (request.limit < 4 * KiB || request.limit >= 4 * GiB) {
    throw InputError("{} is {}. Give 4 KiB or more, and less than the 4 GiB that can be read",
                     flag::limit, format_size(request.limit));
  }
  Variables variables = capture::plugin_variables(request, warnings);
  variables[capture::folder_variable] = capture::prepare_folder(request);
  return variables;
}

InputError cannot_run(const std::string& program, int error) {
  return InputError("{} cannot be run ({}). Check the command after --", quote(program),
                    std::strerror(error));
}

}  // namespace

Capture run_captured(const CaptureRequest& request, Warnings& warnings) {
  Variables variables = prepare_capture(request, warnings);
  std::vector<std::string> command = request.command;
  variables.merge(capture::forwarding_of(variables, command));
  std::optional<int> status;
  {
    const SignalRelay relay;
    Child job(command, {variables, /*last_signal=*/0, /*has_input=*/true,
                        request.output_goes_to_errors ? STDERR_FILENO : STDOUT_FILENO});
    captured_job = job.id();
    while (!status) status = job.wait(std::chrono::hours(1));
    if (job.start_error() != 0) throw cannot_run(command.front(), job.start_error());
  }
  return {*status, capture::survey_folder(variables[capture::folder_variable], warnings)};
}

bool is_launched_rank() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_STEP_NUM_TASKS", "LOCAL_RANK"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

void become_captured(const CaptureRequest& request) {
  Warnings warnings;
  Variables variables = prepare_capture(request, warnings);
  std::vector<std::string> command = request.command;
  variables.merge(capture::forwarding_of(variables, command));
  for (const std::string& warning : warnings) std::cerr << "warning: " + printable(warning) + "\n";
  throw cannot_run(command.front(), become(command, variables));
}

}  // namespace collsim
