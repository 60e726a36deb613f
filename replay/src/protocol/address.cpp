#include "collsim/replay/protocol/address.hpp"

#include <array>

#include <fmt/format.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim::replay {

Address Address::parse(std::string_view text) {
  const auto refusal = [&] {
    return InputError("{} is no address. Write it as HOST:PORT, or for IPv6 as in [::1]:29600",
                      quote(text));
  };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) throw refusal();
  Address address;
  for (std::string_view host : split(trim(text.substr(0, colon)), ",")) {
    const bool has_brackets = host.starts_with('[') && host.ends_with(']');
    if (has_brackets) host = host.substr(1, host.size() - 2);
    if (host.empty() || contains(host, ":") != has_brackets ||
        host.find_first_of("[]@/ \t\r\n") != std::string_view::npos) {
      throw refusal();
    }
    address.hosts.emplace_back(host);
  }
  if (address.hosts.empty()) throw refusal();
  address.port = parse_count(trim(text.substr(colon + 1)), "the port", 0, 65535);
  return address;
}

std::string Address::text() const {
  std::vector<std::string> written = hosts;
  for (std::string& host : written) {
    if (contains(host, ":")) host = fmt::format("[{}]", host);
  }
  return fmt::format("{}:{}", fmt::join(written, ","), port);
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::vector<std::string> own_hosts() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {host_name()};
  std::vector<std::string> hosts;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
      if (one->ifa_addr == nullptr || one->ifa_addr->sa_family != family) continue;
      if ((one->ifa_flags & IFF_RUNNING) == 0 || (one->ifa_flags & IFF_LOOPBACK) != 0) continue;
      std::array<char, NI_MAXHOST> text{};
      const socklen_t size = family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
      if (getnameinfo(one->ifa_addr, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) !=
          0)
        continue;
      // A link-local address names an interface, which means nothing on another machine.
      if (!contains(text.data(), "%")) hosts.emplace_back(text.data());
    }
  }
  freeifaddrs(first);
  return hosts;
}

}  // namespace collsim::replay
