#pragma once

#include <deque>

#include "collsim/replay/options.hpp"
#include "collsim/replay/protocol/channel.hpp"
#include "collsim/replay/protocol/invitation.hpp"

namespace collsim::replay {

/// The port at which workers join, open only while they do. A job on one machine stays on its
/// loopback interface. Nothing that a stranger sends gets past it.
class Listener {
 public:
  struct Joiner {
    std::unique_ptr<Channel> channel;
    Hello hello;
  };

  Listener(Network& network, const JobOptions& options);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const Invitation& invitation() const { return invitation_; }
  /// Those that hold the invitation.
  const std::vector<std::string>& files() const { return files_; }

  /// Waits briefly, and returns those who have shown the secret meanwhile.
  std::vector<Joiner> admit();

 private:
  struct Applicant {
    std::unique_ptr<Channel> channel;
    std::string challenge;
  };

  /// True if more may be waiting.
  bool challenge_newcomers();

  Network& network_;
  Invitation invitation_;
  std::vector<std::string> files_;
  std::deque<Applicant> applicants_;  ///< the oldest first
  std::size_t free_descriptors_;      ///< for applicants, and those yet to join
};

}  // namespace collsim::replay
