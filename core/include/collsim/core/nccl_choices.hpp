// NCCL's algorithms and protocols, and the variables that force them. A replay puts those in NCCL's
// environment and the simulator in its model's, so that a flag means the same to both.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "collsim/core/collective.hpp"

namespace collsim::nccl {

/// In NCCL's own order, which breaks ties.
enum class Algorithm : std::uint8_t {
  tree,
  ring,
  collnet_direct,
  collnet_chain,
  nvls,
  nvls_tree,
  pat
};
enum class Protocol : std::uint8_t { ll, ll128, simple };

inline constexpr int algorithm_count = 7;
inline constexpr int protocol_count = 3;

const NameTable<Algorithm>& algorithm_names();
const NameTable<Protocol>& protocol_names();

/// Releases go by their second number: 18 for 2.18.
int first_release_of(Algorithm algorithm);
int most_channels_in(int release);
bool serves(Algorithm algorithm, Collective collective);

/// What --algorithm, --protocol and --channels ask for. Empty or 0 leaves the choice to NCCL.
struct Forced {
  std::string algorithm;
  std::string protocol;
  int channels = 0;

  /// Whether it asks for plain sends and receives, which are none of NCCL's algorithms.
  bool is_direct() const { return folded(algorithm) == "direct"; }

  auto fields() { return std::tie(algorithm, protocol, channels); }
};

/// These refuse what no release can be made to do, what this one cannot, and what cannot run the
/// collective.
void check_forced(const Forced& forced);
void check_forced(const Forced& forced, int release);
void check_forced(const Forced& forced, Collective collective);

/// They take the place of any that the user has set. Collectives that the algorithm does not serve
/// keep NCCL's own choice from 2.24, and take ring before that.
std::map<std::string, std::string> variables_for(const Forced& forced, int release);

}  // namespace collsim::nccl
