#include "inputs.hpp"

#include <algorithm>
#include <cmath>

#include "collsim/core/text.hpp"
#include "collsim/simulator/profile/profile_view.hpp"
#include "collsim/simulator/schedule/pair_sizes.hpp"

namespace collsim::cli {
namespace {

int count_or_zero(const std::string& text, std::string_view flag, int least = 1) {
  return text.empty() ? 0 : parse_count(text, flag, least, most_gpus);
}

template <typename Value>
std::optional<Value> named(const std::string& text, const NameTable<Value>& names) {
  return text.empty() ? std::nullopt : std::optional(names.parse(text));
}

Profile own_profile(const Arguments& arguments) {
  if (!arguments.profile_file) arguments.profile_file = read_text_file(arguments.profile);
  return read_profile(*arguments.profile_file);
}

void add_range(const Arguments& arguments, std::vector<Bytes>& sizes) {
  constexpr std::size_t most_sizes = 10'000;
  if (arguments.first_size.empty() || arguments.last_size.empty()) {
    throw InputError("give the sizes, as in --size 1G or -b 8 -e 1G -f 2");
  }
  const Bytes first = parse_size(arguments.first_size);
  const Bytes last = parse_size(arguments.last_size);
  const double factor = arguments.factor.empty() ? 2 : to_number(arguments.factor).value_or(0);
  if (first > last)
    throw InputError("-b {} is above -e {}. Swap them", format_size(first), format_size(last));
  if (factor <= 1)
    throw InputError("-f {} does not make sizes grow. Give a factor above 1",
                     quote(arguments.factor));
  auto size = static_cast<double>(first);
  while (size <= static_cast<double>(last)) {
    if (sizes.size() == most_sizes)
      throw InputError("the range has over {} sizes. Raise -f", most_sizes);
    sizes.push_back(static_cast<Bytes>(size));
    size = std::max(size + 1, std::round(size * factor));
  }
}

}  // namespace

Setup setup_from(const Arguments& arguments, Warnings& warnings) {
  Setup setup{.topology = topology_from(arguments, warnings),
              .nodes = count_or_zero(arguments.nodes, "--nodes"),
              .gpus_per_node = count_or_zero(arguments.gpus_per_node, "--gpus-per-node"),
              .split = arguments.split,
              .library = {arguments.library, arguments.algorithm, arguments.protocol,
                          count_or_zero(arguments.channels, "--channels")},
              .launch = named(arguments.launch, launch_names()),
              .detail = named(arguments.detail, detail_names()).value_or(Detail::stream),
              .collective = named(arguments.collective, collective_names()),
              .data_type = named(arguments.data_type, data_type_names())};
  if (!arguments.profile.empty()) {
    const Profile own = own_profile(arguments);
    if (!own.library.empty()) setup.topology.library = own.library;
    setup.profiled_parts = parts_in(own);
  }
  for (const std::string& assignment : arguments.settings) setup.set(assignment);
  for (const std::string& assignment : arguments.degradations) setup.degrade(assignment);
  for (const std::string& link : arguments.failures) setup.fail(link);
  for (const std::string& job : arguments.neighbours) setup.add_neighbour(job);
  if (!arguments.placement.empty()) setup.place(arguments.placement);
  // A sweep may yet vary what a key needs.
  if (arguments.name != "sweep") setup.check_fabric_keys();
  return setup;
}

Profile profile_from(const Arguments& arguments, const Topology& topology, Warnings& warnings) {
  const Profile own = arguments.profile.empty() ? Profile() : own_profile(arguments);
  warn_of_unknown_parts(own, topology, warnings);
  if (arguments.profile.empty()) return shipped_profile();
  located({arguments.profile}, [&] { check_profile_suits(own, topology, warnings); });
  return shipped_profile().overlaid_with(own);
}

std::vector<Call> calls_from(const Arguments& arguments, const Setup& setup) {
  const bool has_range = !(arguments.first_size + arguments.last_size + arguments.factor).empty();
  if (!arguments.pair_sizes.empty()) {
    if (setup.collective != Collective::alltoall || has_range || !arguments.sizes.empty()) {
      throw InputError("--pair-sizes goes with --collective alltoall, in place of other sizes");
    }
    return {read_pair_sizes(read_text_file(arguments.pair_sizes))};
  }
  std::vector<Bytes> sizes(arguments.sizes.size());
  std::ranges::transform(arguments.sizes, sizes.begin(), parse_size);
  if (has_range || sizes.empty()) add_range(arguments, sizes);
  std::vector<Call> calls;
  calls.reserve(sizes.size());
  for (const Bytes size : sizes) {
    calls.push_back({setup.collective.value_or(Collective::all_reduce), size,
                     setup.data_type.value_or(DataType::float32),
                     count_or_zero(arguments.root, "--root", 0)});
  }
  return calls;
}

}  // namespace collsim::cli
