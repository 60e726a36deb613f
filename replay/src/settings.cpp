#include "collsim/replay/settings.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include <fmt/format.h>

#include "collsim/core/mpi_choices.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/protocol/launcher.hpp"

namespace collsim::replay {
namespace {

std::string setting_in(const JobShape& job, const std::string& name) {
  const auto found = job.settings.find(name);
  return found == job.settings.end() ? "" : found->second;
}

void check_hosts_suit(nccl::Algorithm algorithm, const JobShape& job, int release,
                      Warnings& warnings) {
  using enum nccl::Algorithm;
  if (algorithm == ring || algorithm == tree) return;
  const std::string_view name = nccl::algorithm_names().name_of(algorithm);
  if (job.hosts.size() == 1 && job.ranks > 1 && algorithm != nvls) {
    throw InputError("{} cannot run here: it needs {}. Change or drop {}", name,
                     algorithm == pat ? "one GPU in each node" : "several nodes", flag::algorithm);
  }
  if (release >= 24) return;
  warn_once(warnings,
            fmt::format(
                "where {} cannot run, NCCL 2.{} may take ring without saying so. Give {} to check",
                name, release, flag::topology));
}

}  // namespace

void force_choices(JobOptions& options, const std::string& algorithm, const std::string& protocol,
                   int channels) {
  if (options.backend == BackendKind::mpi) {
    if (!protocol.empty() || channels > 1) {
      throw InputError("MPI has no protocols or channels to force. Drop {} and {}", flag::protocol,
                       flag::channels);
    }
    if (algorithm.empty()) return;
    options.forced.algorithm = algorithm;
    options.environment.merge(mpi::settings_for(algorithm));
    return;
  }
  options.forced = {algorithm, protocol, channels};
  nccl::check_forced(options.forced);
}

void check_forced_choices(const JobOptions& options, Collective collective) {
  if (options.backend == BackendKind::nccl) return nccl::check_forced(options.forced, collective);
  const std::string& algorithm = options.forced.algorithm;
  if (algorithm.empty() || !mpi::forced_algorithm(options.environment, collective).empty()) return;
  const std::vector<std::string_view> others = mpi::forcible_algorithms(collective);
  throw InputError("Open MPI cannot be made to run {} as {}. Drop {}{}{}", name_of(collective),
                   algorithm, flag::algorithm, others.empty() ? "" : ", or give ",
                   fmt::join(others, ", "));
}

void check_forced_choices(const JobOptions& options, const Plan& plan) {
  std::set<Collective> collectives;
  for (const PlanCall& call : plan.calls) {
    collectives.insert(plan.transfer(call.parts.front()).collective);
  }
  std::string first_refusal;
  for (const Collective collective : collectives) {
    try {
      return check_forced_choices(options, collective);
    } catch (const InputError& refusal) {
      if (first_refusal.empty()) first_refusal = refusal.what();
    }
  }
  if (!first_refusal.empty()) throw InputError("{}", first_refusal);
}

void check_settings_suit_job(const JobOptions& options, const JobShape& job, Warnings& warnings) {
  if (!options.release.empty() &&
      !(job.library + '.').starts_with("nccl@" + options.release + '.')) {
    throw InputError("{} asks for NCCL {}, but the ranks run {}. Drop it, or give {}",
                     flag::library, printable(options.release), job.versions, flag::nccl);
  }
  if (job.backend != BackendKind::nccl) return;
  const auto release = static_cast<int>(to_integer(split(job.library, ".").at(1)).value_or(0));
  nccl::check_forced(options.forced, release);
  if (const auto algorithm = nccl::algorithm_names().find(options.forced.algorithm)) {
    check_hosts_suit(*algorithm, job, release, warnings);
  }
  if (options.overlaps_communicators && chains_calls(job)) {
    warn_once(warnings,
              fmt::format("each GPU's calls run one after another, and are predicted so. To "
                          "overlap them safely takes NCCL 2.26, NCCL_LAUNCH_ORDER_IMPLICIT=1 and a "
                          "driver for CUDA 12.3, or for 12.9 with {}",
                          flag::graphs));
  }
  constexpr const char* queues = "CUDA_DEVICE_MAX_CONNECTIONS";
  if (const std::string given = variable(queues);
      !given.empty() && given != setting_in(job, queues)) {
    warn_once(warnings,
              fmt::format("{} is raised to {}, so that streams do not wait for each other", queues,
                          setting_in(job, queues)));
  }
  if (options.uses_graphs && setting_in(job, "NCCL_GRAPH_REGISTER") != "0") {
    warn_once(warnings,
              "NCCL_GRAPH_REGISTER lets graphs register buffers, which predictions leave out");
  }
}

bool chains_calls(const JobShape& job) {
  return job.backend == BackendKind::nccl && setting_in(job, "NCCL_LAUNCH_ORDER_IMPLICIT") != "1";
}

std::string forced_mpi_algorithm(const JobShape& job, Collective collective) {
  return job.versions.starts_with("Open MPI") ? mpi::forced_algorithm(job.settings, collective)
                                              : "";
}

void check_settings_suit_plan(const JobShape& job, const Plan& plan, Warnings& warnings) {
  const std::string algorithm = forced_mpi_algorithm(job, Collective::all_gather);
  for (const PlanCall& call : plan.calls) {
    if (!plan.transfer(call.parts.front()).is(Collective::all_gather)) continue;
    const std::size_t ranks = call.parts.size();
    const bool takes_bruck = algorithm == "recursive_doubling" && !std::has_single_bit(ranks);
    if (!takes_bruck && (algorithm != "neighbor_exchange" || ranks % 2 == 0)) continue;
    warn_once(warnings, fmt::format("{} cannot run all_gather on {} ranks, so Open MPI takes {}",
                                    algorithm, ranks, takes_bruck ? "bruck" : "ring"));
  }
}

std::map<std::string, std::string> settings_to_predict(const JobShape& job) {
  if (job.backend == BackendKind::nccl) return job.settings;
  std::map<std::string, std::string> settings = job.settings;
  std::erase_if(settings, [&](const auto& setting) {
    return !job.versions.starts_with("Open MPI") ||
           !setting.first.starts_with("OMPI_MCA_coll_tuned_") ||
           !(setting.first.ends_with("_algorithm") || setting.first.ends_with("_dynamic_rules"));
  });
  return settings;
}

}  // namespace collsim::replay
