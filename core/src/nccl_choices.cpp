#include "collsim/core/nccl_choices.hpp"

#include <algorithm>
#include <array>

#include "collsim/core/text.hpp"

namespace collsim::nccl {
namespace {

struct AlgorithmFacts {
  std::string_view name;       ///< as NCCL_ALGO has it
  std::string_view functions;  ///< the collectives, as its lists have them
  int first_release;
  bool uses_collnet = false;
};

/// In the order of `Algorithm`.
constexpr std::array<AlgorithmFacts, algorithm_count> algorithm_facts{{
    {"Tree", "AllReduce", 4},
    {"Ring", "AllReduce AllGather ReduceScatter Broadcast Reduce", 4},
    {"CollNetDirect", "AllReduce", 9, true},
    {"CollNetChain", "AllReduce", 6, true},
    {"NVLS", "AllReduce AllGather ReduceScatter", 17, true},
    {"NVLSTree", "AllReduce", 18},
    {"PAT", "AllGather ReduceScatter", 23},
}};

constexpr std::array<const char*, protocol_count> protocol_spellings{"LL", "LL128", "Simple"};

const AlgorithmFacts& facts_of(Algorithm algorithm) {
  return algorithm_facts[static_cast<int>(algorithm)];
}

std::optional<Algorithm> algorithm_in(const Forced& forced) {
  if (forced.algorithm.empty() || forced.is_direct()) return std::nullopt;
  return algorithm_names().parse(forced.algorithm);
}

std::optional<Protocol> protocol_in(const Forced& forced) {
  if (forced.protocol.empty()) return std::nullopt;
  return protocol_names().parse(forced.protocol);
}

/// From 2.24 a call that is left without an algorithm fails, so each collective is named.
std::string algorithm_list(Algorithm algorithm, int release) {
  const AlgorithmFacts& facts = facts_of(algorithm);
  if (release < 24 || algorithm == Algorithm::ring) return std::string(facts.name);
  std::string list;
  for (const std::string_view function : split(facts.functions)) {
    list += fmt::format("{}{}:{}", list.empty() ? "" : ";", function, facts.name);
  }
  return list;
}

/// Sends ignore NCCL_PROTO. They take LL up to a size, if their connection has a buffer for it.
void force_sends(Protocol protocol, int release, std::map<std::string, std::string>& variables) {
  if (release < 14 || protocol == Protocol::ll128) return;
  variables["NCCL_P2P_LL_THRESHOLD"] = protocol == Protocol::ll ? std::to_string(1024 * GiB) : "0";
  if (protocol != Protocol::ll) return;
  // The prefix was doubled until 2.16.5.
  if (release <= 16) variables["NCCL_NCCL_ALLOC_P2P_NET_LL_BUFFERS"] = "1";
  if (release >= 16) variables["NCCL_ALLOC_P2P_NET_LL_BUFFERS"] = "1";
}

}  // namespace

const NameTable<Algorithm>& algorithm_names() {
  using enum Algorithm;
  static const NameTable<Algorithm> names("NCCL algorithm", {{"tree", tree},
                                                             {"ring", ring},
                                                             {"collnet_direct", collnet_direct},
                                                             {"collnet_chain", collnet_chain},
                                                             {"nvls", nvls},
                                                             {"nvls_tree", nvls_tree},
                                                             {"pat", pat},
                                                             {"collnet", collnet_chain},
                                                             {"chain", ring}});
  return names;
}

const NameTable<Protocol>& protocol_names() {
  using enum Protocol;
  static const NameTable<Protocol> names("protocol",
                                         {{"ll", ll}, {"ll128", ll128}, {"simple", simple}});
  return names;
}

int first_release_of(Algorithm algorithm) {
  return facts_of(algorithm).first_release;
}

int most_channels_in(int release) {
  if (release < 5) return 16;
  return release < 25 ? 32 : 64;
}

bool serves(Algorithm algorithm, Collective collective) {
  // Planning asks this for every call.
  static const auto served = [] {
    std::array<std::vector<Collective>, algorithm_count> all;
    for (int i = 0; i < algorithm_count; ++i) {
      for (const std::string_view function : split(algorithm_facts[i].functions)) {
        all[i].push_back(collective_names().parse(function));
      }
    }
    return all;
  }();
  return std::ranges::count(served[static_cast<int>(algorithm)], collective) > 0;
}

void check_forced(const Forced& forced) {
  const auto algorithm = algorithm_in(forced);
  const auto protocol = protocol_in(forced);
  if (algorithm && algorithm != Algorithm::ring && algorithm != Algorithm::tree && protocol &&
      protocol != Protocol::simple) {
    throw InputError(
        "{} cannot run under {}: only ring and tree have LL and LL128. Change or drop {}",
        algorithm_names().name_of(*algorithm), protocol_names().name_of(*protocol), flag::protocol);
  }
  check_forced(forced, std::numeric_limits<int>::max());
}

void check_forced(const Forced& forced, int release) {
  if (const auto algorithm = algorithm_in(forced);
      algorithm && release < first_release_of(*algorithm)) {
    throw InputError("{} cannot run under NCCL 2.{}: it came with NCCL 2.{}. Change or drop {}",
                     algorithm_names().name_of(*algorithm), release, first_release_of(*algorithm),
                     flag::algorithm);
  }
  if (const int most = most_channels_in(release); forced.channels > most) {
    const bool is_newest = most == most_channels_in(std::numeric_limits<int>::max());
    throw InputError("NCCL{} runs at most {} channels. Lower {}",
                     is_newest ? "" : fmt::format(" 2.{}", release), most, flag::channels);
  }
}

void check_forced(const Forced& forced, Collective collective) {
  const auto algorithm = algorithm_in(forced);
  if (!serves(Algorithm::ring, collective)) {
    if (!algorithm && protocol_in(forced) != Protocol::ll128) return;
    throw InputError(
        "{} cannot run {}: NCCL sends each piece directly, under LL or Simple. Drop {} and {}",
        quote(algorithm ? forced.algorithm : forced.protocol), name_of(collective), flag::algorithm,
        flag::protocol);
  }
  if (forced.is_direct()) {
    throw InputError(
        "direct cannot run {}: NCCL sends directly only in alltoall, gather, scatter and sendrecv. "
        "Change or drop {}",
        name_of(collective), flag::algorithm);
  }
  if (!algorithm || serves(*algorithm, collective)) return;
  throw InputError("{} cannot run {} here: {}. Change or drop {}",
                   algorithm_names().name_of(*algorithm), name_of(collective),
                   algorithm == Algorithm::collnet_direct && has_pieces(collective)
                       ? "it is modelled for all_reduce alone"
                       : "NCCL has no such algorithm for this collective",
                   flag::algorithm);
}

std::map<std::string, std::string> variables_for(const Forced& forced, int release) {
  std::map<std::string, std::string> variables;
  const auto algorithm = algorithm_in(forced);
  if (algorithm) {
    variables["NCCL_ALGO"] = algorithm_list(*algorithm, release);
    if (facts_of(*algorithm).uses_collnet) variables["NCCL_COLLNET_ENABLE"] = "1";
  }
  if (const auto protocol = protocol_in(forced)) {
    variables["NCCL_PROTO"] = protocol_spellings[static_cast<int>(*protocol)];
    if (!algorithm) force_sends(*protocol, release, variables);
  }
  if (forced.channels > 0) {
    const std::string count = std::to_string(forced.channels);
    variables["NCCL_MIN_NCHANNELS"] = variables["NCCL_MAX_NCHANNELS"] = count;
    // Only these reach NVLS.
    if (release >= 17) variables["NCCL_MIN_CTAS"] = variables["NCCL_MAX_CTAS"] = count;
  }
  return variables;
}

}  // namespace collsim::nccl
