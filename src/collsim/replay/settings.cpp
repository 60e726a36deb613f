#include "collsim/replay/settings.hpp"

#include <algorithm>
#include <array>

#include "collsim/core/text.hpp"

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
  if (!algorithm.empty()) options.environment["NCCL_ALGO"] = folded(algorithm);
  if (!protocol.empty()) options.environment["NCCL_PROTO"] = folded(protocol);
  if (channels > 0) {
    options.environment["NCCL_MIN_NCHANNELS"] = std::to_string(channels);
    options.environment["NCCL_MAX_NCHANNELS"] = std::to_string(channels);
  }
}

std::string forced_mpi_algorithm(const JobShape& job, Collective collective) {
  const auto setting = [&](const std::string& variable) {
    const auto found = job.settings.find(variable);
    return found == job.settings.end() ? "" : lower(found->second);
  };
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
