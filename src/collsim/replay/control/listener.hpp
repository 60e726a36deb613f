#pragma once

#include "collsim/replay/options.hpp"
#include "collsim/replay/protocol/channel.hpp"

namespace collsim::replay {

/// The port at which workers join, open only while they do. A job on one machine stays on its
/// loopback interface.
class Listener {
 public:
  explicit Listener(const JobOptions& options);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const Invitation& invitation() const { return invitation_; }
  int socket() const { return door_.socket(); }
  /// Null if nobody waits.
  std::unique_ptr<Channel> accept() const;

 private:
  Channel door_;
  Invitation invitation_;
  std::string file_;
};

}  // namespace collsim::replay
