// How each way of starting tells the ranks the coordinator's address and the job's secret:
//
//   collsim starts them        in their environment
//   collsim starts a launcher  in its environment, and in a private file for one that clears that
//   under a launcher, MPI      in rank 0's environment, and from there through MPI
//   under a launcher, NCCL     in a private file; or the user gives both to every rank
#pragma once

#include "collsim/replay/options.hpp"
#include "collsim/replay/protocol/address.hpp"
#include "collsim/replay/protocol/invitation.hpp"

namespace collsim::replay {

/// Refuses a secret that could be guessed, or that a command line shows.
void check_secret(const JobOptions& options);

/// Where the coordinator is to listen. Port 0 is any.
Address address_for(const JobOptions& options);

/// From the user's variable, where the ranks need it.
std::optional<std::string> users_secret(const JobOptions& options);

/// Where ranks that a launcher started look for the invitation. Empty if they need no file.
std::vector<std::string> invitation_files(const JobOptions& options);

/// Writes the files that the ranks need, and returns them. Refuses if none can be kept private.
std::vector<std::string> publish_invitation(const JobOptions& options,
                                            const Invitation& invitation);

/// What to try if ranks do not join, as sentences.
std::string advice_on_joining(const JobOptions& options, const Invitation& invitation);

}  // namespace collsim::replay
