#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libraries/nccl/tuning.hpp"

namespace collsim::nccl {

struct Selection {
  Choice choice;
  std::string reason;
};

/// Picks algorithm and protocol for a collective that is not an exchange.
class Selector {
 public:
  Selector(const Rules& rules, const Settings& settings, const Channels& channels,
           const Forced& forced, Warnings& warnings);

  Selection select(const Call& call) const;

  /// What the release and the hardware can run, whatever the user asked for.
  std::vector<Choice> possible(const Call& call) const;

  /// Nothing before NCCL had a model.
  std::optional<Seconds> estimate(const Call& call, Choice choice) const;

 private:
  /// These give the reason why something cannot run, or nothing if it can.
  std::string obstacle(const Call& call, Algorithm algorithm) const;
  std::string nvls_obstacle(const Call& call, Algorithm algorithm) const;
  std::string collnet_obstacle() const;
  std::string obstacle(Collective collective, Choice choice) const;
  std::string ll128_obstacle(Algorithm algorithm) const;

  /// Whether NCCL_ALGO and NCCL_PROTO admit it.
  bool is_wanted(Collective collective, Algorithm algorithm) const;
  bool is_wanted(Collective collective, Protocol protocol) const;
  /// Whether NCCL_ALGO leaves nothing that can run, and the release then takes ring.
  bool falls_back(const Call& call) const;
  void warn_of_fallbacks(Warnings& warnings) const;
  void warn_of_ll128(Warnings& warnings) const;
  InputError refusal(const Call& call) const;

  std::vector<Choice> allowed(const Call& call, std::string& note) const;
  Selection select_by_thresholds(const Call& call, const std::vector<Choice>& choices) const;

  const Rules& rules_;
  const Settings& settings_;
  const Channels& channels_;
  TuningModel model_;
  bool has_algorithm_flag_;
  bool has_protocol_flag_;
  int ranks_;
  int nodes_;
};

}  // namespace collsim::nccl
