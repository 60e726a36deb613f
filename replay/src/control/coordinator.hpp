#pragma once

#include <deque>
#include <thread>

#include "collsim/core/process.hpp"
#include "collsim/replay/protocol/channel.hpp"
#include "control/verdict.hpp"
#include "protocol/signals.hpp"

namespace collsim::replay {

class JobFailure : public RuntimeFailure {
 public:
  explicit JobFailure(Failure cause) : RuntimeFailure(cause.message), failure(std::move(cause)) {}

  Failure failure;
};

struct Task {
  Topic topic;
  std::string activity;  ///< as in "checking the data"
  std::function<std::string(int process)> body;
  StepNames name_step;
  Seconds allowance{};  ///< beyond the deadline, for work that shows no progress as it goes
};

/// Starts the workers, and watches them over connections of its own. It calls no communication
/// library, so nothing that happens to one can hold it up.
class Coordinator {
 public:
  /// Returns once every worker has joined.
  explicit Coordinator(const JobOptions& options);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  /// Aborts the job if it has failed, and otherwise closes it.
  ~Coordinator();

  std::span<const WorkerState> workers() const { return workers_; }
  bool has_failed() const { return failure_.has_value(); }
  void assign_ranks(int process, std::vector<int> ranks) {
    workers_[process].ranks = std::move(ranks);
  }

  /// Each process's answer. Raises JobFailure, after which it takes no more tasks.
  std::vector<std::string> perform(const Task& task);

 private:
  /// Ctrl-C fails the job first, so that its results are saved, and only then stops other work.
  void pass_on_ctrl_c() const;
  void admit_workers();
  void admit(std::unique_ptr<Channel> channel, const Hello& hello);
  /// Waits briefly for news, and takes it in. True if any worker made progress.
  bool listen(std::vector<std::string>& answers);

  JobOptions options_;
  TerminationNotice termination_;
  Network network_;
  std::deque<Child> children_;
  std::vector<std::unique_ptr<Channel>> channels_;
  std::vector<WorkerState> workers_;
  std::optional<Failure> failure_;
  bool is_closed_ = false;
  std::jthread pinger_;  ///< tells the workers that this process lives, between tasks too
};

}  // namespace collsim::replay
