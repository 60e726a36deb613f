// Frames over TCP. A thread of the Network does all reading and writing, so no peer can hold up
// the threads that use it.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "collsim/replay/protocol/address.hpp"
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

/// One connection. Any thread may send; one receives. It reads nothing until it is told to.
class Channel {
 public:
  class Connection;

  explicit Channel(std::shared_ptr<Connection> connection);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// For a peer that is not trusted yet. A frame of over a kibibyte closes the connection.
  void read_one_short_frame();
  /// For a trusted peer, once any frame that was asked for has been received.
  void read_all_frames();

  /// False if the peer is gone, or took in nothing for `patience`.
  bool send(Topic topic, std::string_view body, Seconds patience);
  /// Never waits: it sends nothing if the peer is far behind.
  void notify(Topic topic, std::string_view body = {});

  /// The whole frames that have arrived. It never waits.
  std::vector<Frame> receive();

  // As of the last `receive`.
  bool is_closed() const { return is_closed_; }
  Seconds last_heard() const { return last_heard_; }

 private:
  std::shared_ptr<Connection> connection_;
  bool is_closed_ = false;
  Seconds last_heard_ = now();
};

/// Makes and serves channels, and must outlive them. One thread calls it.
class Network {
 public:
  class Service;

  Network();
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  /// Null if nothing there accepts within `patience`.
  std::unique_ptr<Channel> dial(const std::string& host, int port, Seconds patience);

  /// Listens on the loopback interface if the first host is its address or "localhost", and else on
  /// all. Returns the port, which the system chooses for 0.
  int listen(const Address& address);
  /// Null if nobody waits.
  std::unique_ptr<Channel> accept();
  void stop_listening();

  /// Returns once a channel has got a frame or has closed since the last call.
  void wait_for_input(Seconds patience);

 private:
  std::unique_ptr<Service> service_;
};

}  // namespace collsim::replay
