#include "libraries/hccl/settings.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"

namespace collsim::hccl {
namespace {

Algorithm parse_algorithm(std::string_view name) {
  constexpr std::array<std::string_view, 4> unmodelled{"nb", "nhrv1", "ahc", "ahcbroke"};
  if (std::ranges::count(unmodelled, folded(name)) > 0) {
    throw InputError("HCCL's {} is not modelled. Give ring, H-D_R, NHR, pipeline or pairwise",
                     quote(name));
  }
  return algorithm_names().parse(name);
}

/// The algorithm between servers in "level0:NA;level1:NHR", if it names one.
std::optional<Algorithm> parse_levels(std::string_view text, Warnings& warnings) {
  std::optional<Algorithm> found;
  for (const std::string_view entry : split(text, "; ")) {
    const auto parts = split(entry, ":");
    const std::string level = parts.size() == 2 ? lower(parts[0]) : "";
    if (level != "level0" && level != "level1" && level != "level2") {
      throw InputError("{} names no level. Write it as in level0:NA;level1:NHR", quote(entry));
    }
    const std::string name = folded(parts[1]);
    if (name == "na" || name == "null" || (level == "level0" && name == "fullmesh")) continue;
    if (level == "level0") {
      throw InputError("{} cannot run: inside a server HCCL uses the mesh. Write level0:NA",
                       quote(entry));
    }
    if (level == "level1") {
      found = parse_algorithm(parts[1]);
    } else {
      warn_once(warnings,
                "HCCL_ALGO's level2 has no effect: it is for superpods, and the 910B has none");
    }
  }
  return found;
}

/// Levels for all collectives, or for some, as in "allreduce=level1:ring/allgather=level1:NHR".
std::map<Collective, Algorithm> parse_hccl_algo(std::string_view text, Warnings& warnings) {
  using enum Collective;
  std::map<Collective, Algorithm> chosen;
  for (const std::string_view entry : split(text, "/")) {
    const auto equals = entry.find('=');
    const bool for_all = equals == std::string_view::npos;
    const auto algorithm = parse_levels(for_all ? entry : entry.substr(equals + 1), warnings);
    if (!algorithm) continue;
    if (!for_all) {
      chosen[collective_names().parse(entry.substr(0, equals))] = *algorithm;
      continue;
    }
    for (const Collective collective :
         {all_reduce, all_gather, reduce_scatter, broadcast, reduce, scatter, alltoall}) {
      chosen.emplace(collective, *algorithm);
    }
  }
  return chosen;
}

}  // namespace

const NameTable<Algorithm>& algorithm_names() {
  using enum Algorithm;
  static const NameTable<Algorithm> names("HCCL algorithm", {{"mesh", mesh},
                                                             {"reduce_broadcast", reduce_broadcast},
                                                             {"ring", ring},
                                                             {"halving_doubling", halving_doubling},
                                                             {"nhr", nhr},
                                                             {"pipeline", pipeline},
                                                             {"pairwise", pairwise},
                                                             {"direct", direct},
                                                             {"fullmesh", mesh},
                                                             {"H-D_R", halving_doubling},
                                                             {"rhd", halving_doubling},
                                                             {"hd", halving_doubling}});
  return names;
}

Settings read_settings(const LibraryOptions& options, Warnings& warnings) {
  if (!options.protocol.empty() && folded(options.protocol) != "dma") {
    throw InputError("HCCL has no protocol {}: its copy engines move the data. Drop {}",
                     quote(options.protocol), flag::protocol);
  }
  if (options.channels > 1) {
    throw InputError("HCCL cannot run {} channels: it has one stream for each peer. Drop {}",
                     options.channels, flag::channels);
  }
  if (!options.version().empty()) {
    warn_once(warnings, "HCCL's versions are not told apart: the rules are those of July 2025");
  }
  Settings settings;
  if (!options.algorithm.empty()) settings.forced = parse_algorithm(options.algorithm);
  if (const auto value = options.setting("HCCL_BUFFSIZE"))
    settings.buffer = parse_count(*value, "HCCL_BUFFSIZE, in MiB,", 1, 1 << 20) * MiB;
  if (const auto value = options.setting("HCCL_ALGO")) {
    settings.between_servers =
        located({"HCCL_ALGO"}, [&] { return parse_hccl_algo(*value, warnings); });
  }
  return settings;
}

}  // namespace collsim::hccl
