#include "collsim/replay/control/listener.hpp"

#include <array>
#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/resource.h>

#include "collsim/core/files.hpp"
#include "collsim/replay/control/starting.hpp"
#include "collsim/replay/protocol/launcher.hpp"

namespace collsim::replay {
namespace {

constexpr const char* loopback_address = "127.0.0.1";

/// Those of the interfaces that are up, or else the loopback's.
std::vector<std::string> own_addresses() {
  std::vector<std::string> addresses;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {host_name()};
  for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
    if (one->ifa_addr == nullptr || one->ifa_addr->sa_family != AF_INET) continue;
    if ((one->ifa_flags & IFF_RUNNING) == 0 || (one->ifa_flags & IFF_LOOPBACK) != 0) continue;
    std::array<char, INET_ADDRSTRLEN> text{};
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(one->ifa_addr)->sin_addr, text.data(),
              text.size());
    addresses.emplace_back(text.data());
  }
  freeifaddrs(first);
  if (addresses.empty()) addresses.emplace_back(loopback_address);
  return addresses;
}

Invitation invitation_for(const JobOptions& options) {
  const auto place = launched_process();
  const bool is_inside = place && options.launcher.empty();
  std::random_device entropy;
  const std::string secret = fmt::format("{:08x}{:08x}{:08x}", entropy(), entropy(), entropy());
  if (!options.rendezvous.empty()) {
    const bool is_passed_on = !is_inside || options.backend == BackendKind::mpi;
    return Invitation::parse((is_passed_on ? secret : public_secret()) + "@" + options.rendezvous);
  }
  const bool has_one_node = is_inside ? place->has_one_node : options.launcher.empty();
  // Inside a Slurm allocation, mpirun spreads over all of its nodes by itself.
  const bool may_spread =
      !is_inside && options.backend == BackendKind::mpi && !variable("SLURM_JOB_ID").empty();
  if (has_one_node && !may_spread) return {secret, {loopback_address}};
  return {secret, own_addresses()};
}

}  // namespace

Listener::Listener(const JobOptions& options)
    : door_(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      invitation_(invitation_for(options)) {
  // There is a socket for each process of the job.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  const std::string& host = invitation_.hosts.at(0);
  const bool is_local = host == loopback_address || host == "localhost";
  sockaddr_in address{.sin_family = AF_INET,
                      .sin_port = htons(invitation_.port),
                      .sin_addr = {htonl(is_local ? INADDR_LOOPBACK : INADDR_ANY)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  setsockopt(socket(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(socket(), generic, size) != 0 || listen(socket(), SOMAXCONN) != 0 ||
      getsockname(socket(), generic, &size) != 0) {
    throw RuntimeFailure(fmt::format("cannot listen on port {} ({}). Give --rendezvous another",
                                     invitation_.port, std::generic_category().message(errno)));
  }
  invitation_.port = ntohs(address.sin_port);
  file_ = invitation_file(options);
  if (!file_.empty()) write_file(file_, invitation_.text() + "\n");
}

Listener::~Listener() {
  if (std::error_code ignored; !file_.empty()) std::filesystem::remove(file_, ignored);
}

std::unique_ptr<Channel> Listener::accept() const {
  const int accepted = accept4(socket(), nullptr, nullptr, SOCK_CLOEXEC);
  return accepted < 0 ? nullptr : std::make_unique<Channel>(accepted);
}

}  // namespace collsim::replay
