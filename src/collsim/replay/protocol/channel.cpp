#include "collsim/replay/protocol/channel.hpp"

#include <array>
#include <cerrno>
#include <cmath>

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collsim/core/text.hpp"
#include "collsim/replay/protocol/wire.hpp"

namespace collsim::replay {
namespace {

bool becomes_ready(int socket, short event, Seconds patience) {
  const Seconds limit = now() + patience;
  pollfd watched{socket, event, 0};
  int ready = 0;
  do {
    const double left = std::max(limit - now(), Seconds()).count();
    ready = poll(&watched, 1, static_cast<int>(std::ceil(left * 1000)));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

void append_frame(std::string& bytes, Topic topic, std::string_view body) {
  encode_into(bytes, topic);
  encode_into(bytes, body.size());
  bytes += body;
}

}  // namespace

Channel::Channel(int socket) : socket_(socket) {
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Channel::~Channel() {
  close(socket_);
}

std::unique_ptr<Channel> Channel::dial(const std::string& host, int port, Seconds patience) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found) != 0) return nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const int opened = ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (opened < 0) return nullptr;
  auto channel = std::make_unique<Channel>(opened);
  if (connect(opened, found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS) {
    return nullptr;
  }
  if (!becomes_ready(opened, POLLOUT, patience)) return nullptr;
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(opened, SOL_SOCKET, SO_ERROR, &error, &size);
  return error == 0 ? std::move(channel) : nullptr;
}

bool Channel::flush(Seconds patience) {
  std::size_t sent = 0;
  while (sent < outgoing_.size()) {
    const ssize_t taken = ::send(socket_, outgoing_.data() + sent, outgoing_.size() - sent,
                                 MSG_NOSIGNAL | MSG_DONTWAIT);
    if (taken > 0) {
      sent += taken;
    } else if (errno != EAGAIN || !becomes_ready(socket_, POLLOUT, patience)) {
      break;
    }
  }
  outgoing_.erase(0, sent);
  return outgoing_.empty();
}

bool Channel::send(Topic topic, std::string_view body, Seconds patience) {
  const std::scoped_lock lock(sending_);
  append_frame(outgoing_, topic, body);
  return flush(patience);
}

void Channel::notify(Topic topic, std::string_view body) {
  const std::unique_lock lock(sending_, std::try_to_lock);
  if (!lock || !flush({})) return;
  append_frame(outgoing_, topic, body);
  flush({});
}

std::vector<Frame> Channel::receive() {
  constexpr int most_blocks = 64;  // so that one talkative peer cannot hold up the rest
  std::array<char, 64 * KiB> block;
  for (int i = 0; i < most_blocks && !is_closed_; ++i) {
    const ssize_t size = recv(socket_, block.data(), block.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) break;
    is_closed_ = size <= 0;
    if (is_closed_) break;
    incoming_.append(block.data(), size);
    last_heard_ = now();
  }
  std::vector<Frame> frames;
  std::string_view rest = incoming_;
  while (rest.size() >= sizeof(Topic) + sizeof(std::size_t)) {
    std::string_view body = rest;
    Topic topic{};
    std::size_t size = 0;
    decode_into(body, topic);
    decode_into(body, size);
    if (size > body.size()) break;
    frames.push_back({topic, std::string(body.substr(0, size))});
    rest = body.substr(size);
  }
  incoming_.erase(0, incoming_.size() - rest.size());
  return frames;
}

std::optional<Topic> Channel::peek() const {
  Topic topic{};
  if (recv(socket_, &topic, sizeof topic, MSG_PEEK | MSG_DONTWAIT) <= 0) return std::nullopt;
  return topic;
}

void Channel::wait_for_input(Seconds patience) const {
  becomes_ready(socket_, POLLIN, patience);
}

Invitation Invitation::parse(std::string_view text) {
  const auto parts = split(trim(text), "@:");
  if (parts.size() != 3) {
    throw InputError("{} is no address. Write it as HOST:PORT",
                     quote(text.substr(text.find('@') + 1)));
  }
  const auto hosts = split(parts[1], ",");
  return {std::string(parts[0]),
          {hosts.begin(), hosts.end()},
          parse_count(parts[2], "the port", 0, 65535)};
}

std::string Invitation::text() const {
  return fmt::format("{}@{}:{}", secret, fmt::join(hosts, ","), port);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace collsim::replay
