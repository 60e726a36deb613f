#include "control/listener.hpp"

#include <filesystem>

#include <sys/resource.h>

#include "control/inviting.hpp"
#include "protocol/handshake.hpp"

namespace collsim::replay {
namespace {

constexpr std::size_t most_applicants = 8192;

/// There is a socket for each process of the job, so it takes all the descriptors that it may.
std::size_t claim_descriptors() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  if (const rlimit most{files.rlim_max, files.rlim_max}; setrlimit(RLIMIT_NOFILE, &most) == 0) {
    files = most;
  }
  return files.rlim_cur;
}

}  // namespace

Listener::Listener(Network& network, const JobOptions& options)
    : network_(network), free_descriptors_(claim_descriptors()) {
  Address address = address_for(options);
  address.port = network_.listen(address);
  invitation_ = {address.text(), users_secret(options).value_or(random_token())};
  files_ = publish_invitation(options, invitation_);
}

Listener::~Listener() {
  network_.stop_listening();
  std::error_code ignored;
  for (const std::string& file : files_) std::filesystem::remove(file, ignored);
}

bool Listener::challenge_newcomers() {
  // The oldest make room, so those who stay silent can never fill the port. A worker that loses its
  // place tries again. Few come in at a time, so each is heard several times before it is the
  // oldest.
  const std::size_t room = std::clamp<std::size_t>(free_descriptors_ / 2, 1, most_applicants);
  for (std::size_t taken = 0; taken <= room / 16; ++taken) {
    std::unique_ptr<Channel> channel = network_.accept();
    if (!channel) return false;
    while (applicants_.size() >= room) applicants_.pop_front();
    const Applicant& applicant = applicants_.emplace_back(std::move(channel), random_token());
    applicant.channel->notify(Topic::challenge, applicant.challenge);
    applicant.channel->read_one_short_frame();
  }
  return true;
}

std::vector<Listener::Joiner> Listener::admit() {
  network_.wait_for_input(Seconds(challenge_newcomers() ? 0.002 : 0.01));
  std::vector<Joiner> joiners;
  for (Applicant& applicant : applicants_) {
    const std::vector<Frame> frames = applicant.channel->receive();
    if (frames.empty() && !applicant.channel->is_closed()) continue;
    std::unique_ptr<Channel> channel = std::move(applicant.channel);
    if (frames.empty() || frames.front().topic != Topic::hello) continue;
    const std::string& message = frames.front().body;
    std::optional<Hello> hello = hello_in(message, invitation_.secret, applicant.challenge);
    if (!hello) {
      channel->notify(Topic::abort);
      continue;
    }
    channel->notify(Topic::welcome, welcome_message(invitation_.secret, message));
    channel->read_all_frames();
    joiners.push_back({std::move(channel), std::move(*hello)});
  }
  std::erase_if(applicants_, [](const Applicant& applicant) { return !applicant.channel; });
  free_descriptors_ -= std::min(free_descriptors_, joiners.size());
  return joiners;
}

}  // namespace collsim::replay
