// How a worker learns where the coordinator listens, and the job's secret. The secret travels only
// in the environment, in a file that no other user can read, or through MPI.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::replay {

/// Users set it where ranks can share the secret in no other way.
inline constexpr const char* secret_variable = "COLLSIM_SECRET";

/// A worker is handed the secret in both. Open MPI's mpirun passes only the second kind of name to
/// other hosts unasked. It must not start with OMPI_MCA_, since those go on command lines.
inline constexpr std::array worker_secret_variables{secret_variable, "OMPI_COLLSIM_SECRET"};

/// Either part is empty while it is not known.
struct Invitation {
  std::string address;  ///< as Address writes it
  std::string secret;

  static Invitation parse(std::string_view text);
  std::string text() const;
};

/// Replaces `path` in one step. False if it cannot be written, or not kept from other users.
bool write_invitation(const std::string& path, const Invitation& invitation);

/// How a process finds the coordinator, and who it says that it is.
struct Meeting {
  Invitation given;
  std::vector<std::string> files;  ///< which may come to hold what `given` lacks
  int process = 0;
  int processes = 1;

  /// What there is to try now. A file that another user could have read or written is passed over.
  std::vector<Invitation> invitations() const;
};

/// A worker's arguments, for what is no secret. There may be several files.
inline constexpr std::string_view address_argument = "--address=";
inline constexpr std::string_view file_argument = "--invitation-file=";

}  // namespace collsim::replay
