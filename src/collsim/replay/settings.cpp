#include "collsim/replay/settings.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "collsim/core/text.hpp"
#include "collsim/replay/protocol/launcher.hpp"

namespace collsim::replay {
namespace {

constexpr const char* dynamic_rules = "OMPI_MCA_coll_tuned_use_dynamic_rules";

/// The algorithms of Open MPI's `tuned` component in the order of their numbers, from 1, as
/// `ompi_info` lists them. After a colon stands collsim's name, where that differs.
struct TunedCollective {
  Collective collective;
  std::string_view name;
  std::string_view algorithms;

  std::string variable() const { return fmt::format("OMPI_MCA_coll_tuned_{}_algorithm", name); }
};

constexpr std::array<TunedCollective, 8> tuned_collectives{{
    {Collective::all_reduce, "allreduce",
     "basic_linear:linear nonoverlapping:binomial recursive_doubling ring segmented_ring "
     "rabenseifner"},
    {Collective::all_gather, "allgather",
     "linear bruck recursive_doubling ring neighbor:neighbor_exchange two_proc"},
    {Collective::reduce_scatter, "reduce_scatter_block",
     "basic_linear:binomial recursive_doubling recursive_halving butterfly:rabenseifner"},
    {Collective::broadcast, "bcast",
     "basic_linear:linear chain pipeline:ring split_binary_tree binary_tree binomial knomial "
     "scatter_allgather:rabenseifner scatter_allgather_ring"},
    {Collective::reduce, "reduce",
     "linear chain pipeline:ring binary:binary_tree binomial in-order_binary rabenseifner"},
    {Collective::alltoall, "alltoall", "linear pairwise modified_bruck:bruck linear_sync two_proc"},
    {Collective::gather, "gather", "basic_linear:linear binomial linear_sync"},
    {Collective::scatter, "scatter", "basic_linear:linear binomial linear_nb"},
}};

void force_mpi_algorithm(JobOptions& options, const std::string& wanted) {
  std::vector<std::string_view> known;
  bool is_known = false;
  for (const TunedCollective& tuned : tuned_collectives) {
    int number = 0;
    for (const std::string_view entry : split(tuned.algorithms)) {
      ++number;
      known.push_back(split(entry, ":").back());
      if (folded(known.back()) != folded(wanted)) continue;
      options.environment[tuned.variable()] = std::to_string(number);
      is_known = true;
    }
  }
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());
  if (!is_known) throw unknown_name("Open MPI algorithm", wanted, known);
  options.environment[dynamic_rules] = "1";
}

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
    throw InputError("{} cannot run here: it needs {}. Change or drop --algorithm", name,
                     algorithm == pat ? "one GPU in each node" : "several nodes");
  }
  if (release >= 24) return;
  warn_once(warnings, fmt::format("where {} cannot run, NCCL 2.{} may take ring without saying so. "
                                  "Give --topology to check",
                                  name, release));
}

}  // namespace

void force_choices(JobOptions& options, const std::string& algorithm, const std::string& protocol,
                   int channels) {
  if (options.backend == BackendKind::mpi) {
    if (!protocol.empty() || channels > 1) {
      throw InputError("MPI has no protocols or channels to force. Drop --protocol and --channels");
    }
    if (!algorithm.empty()) force_mpi_algorithm(options, algorithm);
    return;
  }
  options.forced = {algorithm, protocol, channels};
  nccl::check_forced(options.forced);
}

void check_forced_choices(const JobOptions& options, Collective collective) {
  nccl::check_forced(options.forced, collective);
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
  if (job.backend != BackendKind::nccl) return;
  const auto release = static_cast<int>(to_integer(split(job.library, ".").at(1)).value_or(0));
  nccl::check_forced(options.forced, release);
  if (const auto algorithm = nccl::algorithm_names().find(options.forced.algorithm)) {
    check_hosts_suit(*algorithm, job, release, warnings);
  }
  if (options.overlaps_communicators && chains_calls(job)) {
    warn_once(warnings,
              "each GPU's calls run one after another, and are predicted so. To overlap them "
              "safely takes NCCL 2.26, NCCL_LAUNCH_ORDER_IMPLICIT=1 and a driver for CUDA 12.3, or "
              "for 12.9 with --graphs");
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
  const auto setting = [&](const std::string& name) { return lower(setting_in(job, name)); };
  const auto tuned = std::ranges::find(tuned_collectives, collective, &TunedCollective::collective);
  if (tuned == tuned_collectives.end() || !job.versions.starts_with("Open MPI") ||
      std::ranges::count(split("1 t true y yes enabled"), setting(dynamic_rules)) == 0) {
    return {};
  }
  const std::string chosen = setting(tuned->variable());
  int number = 0;
  for (const std::string_view entry : split(tuned->algorithms)) {
    const auto names = split(entry, ":");
    if (to_integer(chosen) == ++number || chosen == names.front()) return std::string(names.back());
  }
  return {};
}

}  // namespace collsim::replay
