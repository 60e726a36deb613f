#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace collsim::replay {

/// Where the coordinator listens: "HOST,HOST:PORT", with an IPv6 address in brackets.
struct Address {
  std::vector<std::string> hosts;  ///< names of one machine, to be tried in turn
  int port = 0;

  static Address parse(std::string_view text);
  std::string text() const;

  friend bool operator==(const Address&, const Address&) = default;
};

std::string host_name();

/// The addresses of the interfaces that are up, IPv4's first, without the loopback's.
std::vector<std::string> own_hosts();

}  // namespace collsim::replay
