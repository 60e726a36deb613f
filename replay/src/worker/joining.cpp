#include "worker/joining.hpp"

#include <thread>

#include <unistd.h>

#include "protocol/handshake.hpp"

namespace collsim::replay {
namespace {

/// An address that this machine has too, as Docker's bridge does, seldom leads to the coordinator.
Address with_foreign_hosts_first(Address address) {
  const std::vector<std::string> own = own_hosts();
  std::ranges::stable_partition(
      address.hosts, [&](const std::string& host) { return std::ranges::count(own, host) == 0; });
  return address;
}

std::string explain_refusal(const Meeting& meeting) {
  if (!meeting.given.secret.empty()) {
    return fmt::format(
        "rank {}'s secret is not that of the job at {}. Give every rank the same {}, and each job "
        "its own port",
        meeting.process, meeting.given.address, secret_variable);
  }
  return fmt::format(
      "rank {0} has not got the job's secret, by a shared folder or by its environment. Write the "
      "result to a folder that all ranks share. Or have the launcher pass {1} on to every rank: "
      "{2} sets it, and under a launcher you do, with export {1}=$(openssl rand -hex 32)",
      meeting.process, secret_variable, flag::launcher);
}

}  // namespace

std::unique_ptr<Channel> join_coordinator(Network& network, const Meeting& meeting) {
  // The coordinator writes its files before it answers, but they may take this long to show.
  constexpr Seconds file_delay{5};
  const Hello hello{.process = meeting.process,
                    .processes = meeting.processes,
                    .host = host_name(),
                    .process_id = getpid()};
  std::optional<Seconds> first_refusal;
  for (;; std::this_thread::sleep_for(Seconds(0.05))) {
    const bool is_last_try = first_refusal && now() > *first_refusal + file_delay;
    bool is_refused = false;
    for (const Invitation& invitation : meeting.invitations()) {
      const Address address = with_foreign_hosts_first(Address::parse(invitation.address));
      // At one of several hosts, or at an old file's address, it may be a stranger who refuses.
      const bool is_certain = invitation.secret.empty() ||
                              (!meeting.given.address.empty() && address.hosts.size() == 1);
      for (const std::string& host : address.hosts) {
        std::unique_ptr<Channel> channel = network.dial(host, address.port, Seconds(3));
        if (!channel) continue;
        const Admission admission = ask_admission(network, *channel, invitation.secret, hello);
        if (admission == Admission::admitted) return channel;
        is_refused |= is_certain && admission == Admission::refused;
      }
    }
    if (is_refused && is_last_try) throw RuntimeFailure(explain_refusal(meeting));
    if (is_refused && !first_refusal) first_refusal = now();
  }
}

}  // namespace collsim::replay
