#include <cstdio>

#include <unistd.h>

#include "collsim/core/text.hpp"
#include "collsim/replay/protocol/launcher.hpp"
#include "protocol/wire.hpp"
#include "worker/data_check.hpp"
#include "worker/lifeline.hpp"

namespace collsim::replay {
namespace {

/// The environment variables that bear on a library's speed.
std::vector<std::string> library_settings(std::string_view library) {
  const std::vector<std::string_view> prefixes =
      library == "mpi" ? split(
                             "OMPI_MCA_coll OMPI_MCA_btl OMPI_MCA_pml OMPI_MCA_mpi_yield UCX_ "
                             "MPICH_ I_MPI_ADJUST FI_PROVIDER")
                       : split("NCCL_ OFI_NCCL_ FI_PROVIDER FI_EFA CUDA_DEVICE_MAX_CONNECTIONS");
  std::vector<std::string> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view setting = *entry;
    if (std::ranges::any_of(prefixes, [&](auto prefix) { return setting.starts_with(prefix); })) {
      settings.emplace_back(setting);
    }
  }
  return settings;
}

class Worker {
 public:
  Worker(Backend& backend, Heartbeat& heartbeat, Lifeline& lifeline)
      : backend_(backend), heartbeat_(heartbeat), lifeline_(lifeline) {}

  void serve() {
    for (bool is_closed = false; !is_closed;) {
      if (const std::optional<Frame> task = lifeline_.next_task(Seconds(0.005))) {
        heartbeat_.enter(Position::before_steps);
        is_closed = task->topic == Topic::close;
        lifeline_.answer(perform(*task));
      } else {
        backend_.idle();
      }
    }
  }

 private:
  std::string perform(const Frame& task) {
    std::vector<std::int64_t> wrong;
    switch (task.topic) {
      case Topic::open:
        return encode(open(decode<WorkerOptions>(task.body)));
      case Topic::make_ids: {
        std::vector<std::string> ids(decode<int>(task.body));
        for (std::string& id : ids) id = backend_.make_id();
        return encode(ids);
      }
      case Topic::connect:
        connect(decode<Connections>(task.body));
        return {};
      case Topic::load:
        script_ = decode<Script>(task.body);
        backend_.reserve(script_.memory);
        backend_.load(script_);
        return {};
      case Topic::run:
        return encode(backend_.run(decode<RunOptions>(task.body)));
      case Topic::fill:
        fill_buffers(backend_, script_.batches, heartbeat_);
        return {};
      case Topic::verify:
        count_wrong(backend_, script_.batches, heartbeat_, wrong);
        return encode(wrong);
      case Topic::check:
        return encode(check_each_step());
      case Topic::close:
        backend_.close();
        lifeline_.expect_end();
        return {};
      default:
        throw RuntimeFailure("got a task that it does not know");
    }
  }

  ProcessShape open(const WorkerOptions& options) {
    lifeline_.set_deadline(options.deadline);
    ProcessShape shape = backend_.open(options);
    shape.settings = library_settings(shape.library);
    return shape;
  }

  void connect(const Connections& connections) {
    for (const NewCommunicator& communicator : connections.communicators) {
      heartbeat_.enter(communicator.index);
      backend_.connect(connections.first_rank, communicator);
    }
  }

  std::vector<std::int64_t> check_each_step() {
    std::vector<std::int64_t> wrong;
    for (const std::span<const Batch> step : steps_of(script_)) {
      if (step.front().transfers.empty()) continue;
      heartbeat_.enter(step.front().step);
      fill_buffers(backend_, step, heartbeat_);
      backend_.run_step(step);
      count_wrong(backend_, step, heartbeat_, wrong);
    }
    // Read as another type, what is left would be NaNs and subnormals, which slow a CPU's sums.
    backend_.reserve(script_.memory);
    return wrong;
  }

  Backend& backend_;
  Heartbeat& heartbeat_;
  Lifeline& lifeline_;
  Script script_;
};

/// Puts the settings into the environment, and takes the secret out of it, for libraries may log
/// it.
Meeting take_arguments(std::span<char* const> arguments) {
  Meeting meeting;
  for (char* argument : arguments) {
    const std::string_view text = argument;
    if (text.starts_with(address_argument)) {
      meeting.given.address = text.substr(address_argument.size());
    } else if (text.starts_with(file_argument)) {
      meeting.files.emplace_back(text.substr(file_argument.size()));
    } else {
      putenv(argument);
    }
  }
  for (const char* name : worker_secret_variables) {
    if (std::string secret = variable(name); !secret.empty())
      meeting.given.secret = std::move(secret);
    unsetenv(name);
  }
  if (const auto launched = launched_process()) {
    meeting.process = launched->process;
    meeting.processes = launched->processes;
  }
  return meeting;
}

/// Until the lifeline stands, only an alarm can end a wait for other ranks.
void give_up_after(int seconds) {
  static const std::string message = fmt::format(
      "error: this rank did not reach rank 0 in time. If the ranks share no folder, give {} "
      "HOST:PORT and export COLLSIM_SECRET, or use {}\n",
      flag::rendezvous, flag::launcher);
  std::signal(SIGALRM, [](int /*number*/) {
    std::ignore = write(STDERR_FILENO, message.data(), message.size());
    _exit(failure_status);
  });
  alarm(seconds);
}

}  // namespace

void run_worker(std::span<char* const> arguments, BackendFactory make) {
  // Libraries log to standard output, which belongs to the report.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  Heartbeat heartbeat;
  std::unique_ptr<Backend> backend;
  std::optional<Lifeline> lifeline;
  int status = 0;
  try {
    if (arguments.size() < 2) throw InputError("`collsim replay` starts this program. Run that");
    const int patience = parse_count(arguments[1], "the time to start", 1, 1'000'000);
    const Meeting meeting = take_arguments(arguments.subspan(2));
    give_up_after(patience);
    backend = make(heartbeat);
    lifeline.emplace(backend->meet(meeting), heartbeat, Seconds(patience),
                     backend->can_be_cancelled() ? abort_grace : Seconds());
    alarm(0);
    Worker(*backend, heartbeat, *lifeline).serve();
  } catch (const std::exception& error) {
    status = failure_status;
    if (lifeline) {
      lifeline->report_failure(fmt::format("failed ({})", error.what()));
      backend->abort();
    } else {
      fmt::print(stderr, "error: {}\n", error.what());
    }
  }
  // The lifeline's thread still runs, and a failed library's exit handlers may never return.
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace collsim::replay
