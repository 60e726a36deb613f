#include "control/inviting.hpp"

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include <sys/stat.h>
#include <unistd.h>

#include "collsim/core/text.hpp"
#include "control/starting.hpp"
#include "protocol/handshake.hpp"

namespace collsim::replay {
namespace {

std::string remedy_without_folder() {
  return fmt::format(
      "give {} HOST:PORT, and every rank the same COLLSIM_SECRET: export COLLSIM_SECRET=$(openssl "
      "rand -hex 32)",
      flag::rendezvous);
}

/// Whether the ranks have nothing but a file or the user to tell them of rank 0.
bool are_ranks_unlinked(const JobOptions& options) {
  return options.backend == BackendKind::nccl && own_place(options);
}

std::string invitation_file_in(const std::string& folder, std::string_view job) {
  return std::filesystem::absolute(folder) / fmt::format(".collsim-rendezvous-{}", job);
}

std::string command_line_of(const std::filesystem::path& process) {
  std::ostringstream line;
  line << std::ifstream(process / "cmdline").rdbuf();
  return line.str();
}

/// The same on all ranks, and different for jobs that may run at once, since those share folders.
std::string job_name(const JobOptions& options, const LaunchedProcess& place) {
  if (!place.has_one_node && !options.rendezvous.empty() &&
      Address::parse(options.rendezvous).port != 0) {
    return options.rendezvous;
  }
  // MPICH's mpiexec names no job.
  const std::string job = trim(place.job).empty() ? std::filesystem::current_path().string() +
                                                        command_line_of("/proc/self")
                                                  : place.job;
  return place.has_one_node ? host_name() + " " + job : job;
}

/// Whether one of this user's processes on this machine shows it, as mpirun or srun may.
bool is_on_a_command_line(const std::string& secret) {
  // sbatch has ended by now, but passes its --export on.
  if (contains(variable("SLURM_EXPORT_ENV"), secret)) return true;
  std::error_code unlisted;
  for (const auto& process : std::filesystem::directory_iterator("/proc", unlisted)) {
    struct stat folder{};
    if (stat(process.path().c_str(), &folder) != 0 || folder.st_uid != geteuid()) continue;
    if (contains(command_line_of(process.path()), secret)) return true;
  }
  return false;
}

}  // namespace

void check_secret(const JobOptions& options) {
  const auto exposed = [] {
    return InputError(
        "{0}'s value must be on no command line, where every user can read it. Give the launcher "
        "only its name, as in mpirun -x {0} or srun --export=ALL",
        secret_variable);
  };
  for (const char* name : worker_secret_variables) {
    // The shell that runs --launcher would put the value there.
    if (contains(options.launcher, fmt::format("${}", name)) ||
        contains(options.launcher, fmt::format("${{{}", name))) {
      throw exposed();
    }
  }
  const std::optional<std::string> secret = users_secret(options);
  if (!secret) return;
  constexpr std::size_t shortest = 32;
  constexpr std::size_t fewest_characters = 6;
  if (secret->size() < shortest ||
      std::set(secret->begin(), secret->end()).size() < fewest_characters) {
    throw InputError(
        "{0} could be guessed: it needs {1} random characters or more. Make one with: export "
        "{0}=$(openssl rand -hex 32)",
        secret_variable, shortest);
  }
  if (is_on_a_command_line(*secret)) throw exposed();
  if (Address::parse(options.rendezvous).port == 0) {
    throw InputError("the ranks cannot learn which port 0 became. Give {} a free one",
                     flag::rendezvous);
  }
}

Address address_for(const JobOptions& options) {
  if (!options.rendezvous.empty()) return Address::parse(options.rendezvous);
  const auto place = own_place(options);
  // Inside a Slurm allocation, mpirun spreads over all of its nodes by itself.
  const bool may_spread = !options.launcher.empty() || (options.backend == BackendKind::mpi &&
                                                        !variable("SLURM_JOB_ID").empty());
  const bool has_one_node = place ? place->has_one_node : !may_spread;
  Address address{has_one_node ? std::vector<std::string>() : own_hosts()};
  if (address.hosts.empty()) address.hosts.emplace_back("127.0.0.1");
  return address;
}

std::optional<std::string> users_secret(const JobOptions& options) {
  std::string secret = variable(secret_variable);
  if (secret.empty() || options.rendezvous.empty() || !are_ranks_unlinked(options)) {
    return std::nullopt;
  }
  return secret;
}

std::vector<std::string> invitation_files(const JobOptions& options) {
  if (!are_ranks_unlinked(options) || users_secret(options)) return {};
  const std::string job = job_name(options, *own_place(options));
  const std::string name = fmt::format("{:016x}", std::hash<std::string>()(job));
  std::vector<std::string> files{invitation_file_in(options.shared_folder, name)};
  if (const std::string home = variable("HOME"); !home.empty()) {
    files.push_back(invitation_file_in(home, name));
  }
  return files;
}

std::vector<std::string> publish_invitation(const JobOptions& options,
                                            const Invitation& invitation) {
  if (!options.launcher.empty()) {
    const std::string file =
        invitation_file_in(options.shared_folder, random_token().substr(0, 16));
    if (write_invitation(file, invitation)) return {file};
    return {};
  }
  const std::vector<std::string> wanted = invitation_files(options);
  std::vector<std::string> written;
  for (const std::string& file : wanted) {
    if (!written.empty() && own_place(options)->has_one_node) break;
    if (write_invitation(file, invitation)) written.push_back(file);
  }
  if (written.empty() && !wanted.empty()) {
    throw InputError(
        "neither the result's folder nor the home folder can keep the job's secret from other "
        "users. Write the result elsewhere, or {}",
        remedy_without_folder());
  }
  return written;
}

std::string advice_on_joining(const JobOptions& options, const Invitation& invitation) {
  std::string advice =
      fmt::format("Check that they run and can reach {} at {}", host_name(), invitation.address);
  if (users_secret(options)) return fmt::format("{}, and have its {}", advice, secret_variable);
  if (!are_ranks_unlinked(options)) return advice;
  return fmt::format(
      "{}. If they share neither the result's folder nor the home folder with it, {}", advice,
      remedy_without_folder());
}

}  // namespace collsim::replay
