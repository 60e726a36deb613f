#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "collsim/replay/protocol/tasks.hpp"

namespace collsim::replay {

/// On the machine's monotonic clock.
inline Seconds now() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

struct Frame {
  Topic topic;
  std::string body;
};

/// One TCP connection. Any thread may send; one receives.
class Channel {
 public:
  explicit Channel(int socket);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Null if nothing there accepts within `patience`.
  static std::unique_ptr<Channel> dial(const std::string& host, int port, Seconds patience);

  /// False if the peer is gone, or took in nothing for `patience`.
  bool send(Topic topic, std::string_view body, Seconds patience);
  /// Never waits: it sends nothing if the connection is busy.
  void notify(Topic topic, std::string_view body = {});

  /// The whole frames that have arrived. It never waits.
  std::vector<Frame> receive();
  /// The topic of the next frame, which stays unread. Only for a new connection.
  std::optional<Topic> peek() const;
  void wait_for_input(Seconds patience) const;

  int socket() const { return socket_; }
  bool is_closed() const { return is_closed_; }
  Seconds last_heard() const { return last_heard_; }
  std::size_t unread_bytes() const { return incoming_.size(); }

 private:
  bool flush(Seconds patience);

  int socket_;
  std::mutex sending_;
  std::string outgoing_;
  std::string incoming_;
  bool is_closed_ = false;
  Seconds last_heard_ = now();
};

/// Where the coordinator listens, and the word that admits a worker: "SECRET@HOST,HOST:PORT".
struct Invitation {
  std::string secret;
  std::vector<std::string> hosts;
  int port = 0;

  static Invitation parse(std::string_view text);
  std::string text() const;
};

/// In front of a path, in place of an invitation: the file that will hold it.
inline constexpr std::string_view invitation_file_prefix = "file:";

std::string host_name();

}  // namespace collsim::replay
