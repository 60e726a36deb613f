#include "collsim/core/mpi_choices.hpp"

#include <algorithm>
#include <array>

#include "collsim/core/text.hpp"

namespace collsim::mpi {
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

/// The simulator holds names in capitals.
std::string value_in(const Settings& settings, std::string_view name) {
  const auto found = std::ranges::find_if(
      settings, [&](const auto& setting) { return upper(setting.first) == upper(name); });
  return found == settings.end() ? "" : lower(found->second);
}

}  // namespace

std::vector<std::string_view> forcible_algorithms(Collective collective) {
  const auto* tuned =
      std::ranges::find(tuned_collectives, collective, &TunedCollective::collective);
  if (tuned == tuned_collectives.end()) return {};
  std::vector<std::string_view> names = split(tuned->algorithms);
  for (std::string_view& name : names) name = split(name, ":").back();
  return names;
}

Settings settings_for(std::string_view algorithm) {
  Settings settings{{dynamic_rules, "1"}};
  std::vector<std::string_view> known;
  for (const TunedCollective& tuned : tuned_collectives) {
    for (int number = 1; const std::string_view name : forcible_algorithms(tuned.collective)) {
      known.push_back(name);
      if (folded(name) == folded(algorithm)) settings[tuned.variable()] = std::to_string(number);
      ++number;
    }
  }
  if (settings.size() > 1) return settings;
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());
  throw unknown_name("Open MPI algorithm", algorithm, known);
}

std::string forced_algorithm(const Settings& settings, Collective collective) {
  const auto* tuned =
      std::ranges::find(tuned_collectives, collective, &TunedCollective::collective);
  if (tuned == tuned_collectives.end() ||
      std::ranges::count(split("1 t true y yes enabled"), value_in(settings, dynamic_rules)) == 0) {
    return {};
  }
  const std::string chosen = value_in(settings, tuned->variable());
  for (int number = 0; const std::string_view entry : split(tuned->algorithms)) {
    const auto names = split(entry, ":");
    if (to_integer(chosen) == ++number || chosen == names.front()) return std::string(names.back());
  }
  return {};
}

}  // namespace collsim::mpi
