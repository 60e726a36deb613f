// --algorithm, --protocol and --channels against the variables that a replay sets for them.

#include "collsim/core/nccl_choices.hpp"
#include "collsim/core/text.hpp"
#include "simulator/nccl/job.hpp"

namespace collsim::nccl {
namespace {

/// Everything that a plan says of a call, or nothing if it is refused.
std::optional<std::string> way_of(Job& job, const Call& call) {
  try {
    const Plan plan = job.planner().plan(call);
    return fmt::format("{} {} on {} channels by {}", plan.algorithm, plan.protocol, plan.channels,
                       plan.chunk);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool replay_accepts(const Forced& forced, int release, Collective collective) {
  try {
    check_forced(forced);
    check_forced(forced, release);
    check_forced(forced, collective);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Returns how many calls could run.
int expect_agreement(const Topology& topology, int gpus, int release, const Forced& forced) {
  using enum Collective;
  const std::string library = fmt::format("nccl@2.{}", release);
  Job flags(topology, {library, forced.algorithm, forced.protocol, forced.channels}, gpus);
  Job result(topology, {.library = library, .settings = variables_for(forced, release)}, gpus);
  int runnable = 0;
  for (const Collective collective : {all_reduce, all_gather, reduce_scatter, broadcast, reduce,
                                      alltoall, sendrecv, gather, scatter, send}) {
    SCOPED_TRACE(fmt::format("{} under {}: '{}' '{}' {}", name_of(collective), library,
                             forced.algorithm, forced.protocol, forced.channels));
    for (const Bytes size : {KiB, 64 * MiB}) {
      const auto simulated = way_of(flags, {collective, size});
      if (!replay_accepts(forced, release, collective)) {
        EXPECT_EQ(simulated, std::nullopt);
        continue;
      }
      const auto compared = way_of(result, {collective, size});
      // Where the hardware rules a choice out, NCCL fails, or before 2.24 may take ring.
      if (!simulated && release < 24 && compared && compared->starts_with("ring ")) continue;
      EXPECT_EQ(simulated, compared);
      if (!simulated) continue;
      ++runnable;
      const auto words = split(*simulated);
      EXPECT_TRUE(forced.algorithm.empty() || words[0] == forced.algorithm) << *simulated;
      EXPECT_TRUE(forced.protocol.empty() || words[1] == forced.protocol) << *simulated;
    }
  }
  return runnable;
}

TEST(NcclForcing, EveryCombinationIsPlannedAsAReplaysVariablesAre) {
  Topology reducing = nodes_of("dgx-h100", 2);
  const Topology one_gpu_each = nodes_of("aws-p4d", 3);
  reducing.fabric.reduction = true;
  for (const char* algorithm : {"", "ring", "tree", "nvls", "nvls_tree", "pat", "collnet_chain",
                                "collnet_direct", "direct"}) {
    int runnable = 0;
    for (const char* protocol : {"", "ll", "ll128", "simple"}) {
      for (const int channels : {0, 2, 40}) {
        for (const int release : {16, 23, 24, 28}) {
          // 40 is refused or not by the release alone.
          if (channels == 40 && *protocol != '\0') continue;
          const Forced forced{algorithm, protocol, channels};
          runnable += forced.algorithm == "pat" || forced.is_direct()
                          ? expect_agreement(one_gpu_each, 1, release, forced)
                          : expect_agreement(reducing, 3, release, forced);
        }
      }
    }
    EXPECT_GT(runnable, 0) << algorithm;
  }
}

TEST(NcclForcing, TheVariablesAreSpeltAsEachReleaseReadsThem) {
  using Spelt = std::map<std::string, std::string>;
  EXPECT_EQ(variables_for({"pat"}, 23), (Spelt{{"NCCL_ALGO", "PAT"}}));
  EXPECT_EQ(variables_for({"pat"}, 24), (Spelt{{"NCCL_ALGO", "AllGather:PAT;ReduceScatter:PAT"}}));
  EXPECT_EQ(variables_for({"direct"}, 28), Spelt());
  EXPECT_EQ(variables_for({"collnet"}, 18),
            (Spelt{{"NCCL_ALGO", "CollNetChain"}, {"NCCL_COLLNET_ENABLE", "1"}}));
  EXPECT_EQ(variables_for({.channels = 4}, 16).size(), 2);
  EXPECT_EQ(variables_for({.channels = 4}, 17).at("NCCL_MAX_CTAS"), "4");
  EXPECT_EQ(variables_for({.protocol = "ll"}, 15).at("NCCL_NCCL_ALLOC_P2P_NET_LL_BUFFERS"), "1");
}

TEST(NcclForcing, SendsIgnoreNcclProtoAndThePluginsToo) {
  Job job(nodes_of("dgx-h100"), {.settings = {{"NCCL_PROTO", "LL"}}});
  EXPECT_EQ(job.pick(64 * MiB, Collective::alltoall), "direct/simple");
  EXPECT_EQ(Job(nodes_of("aws-p4d")).pick(KiB, Collective::alltoall), "direct/ll");
}

TEST(NcclForcing, WhatAnEarlierReplayStoredForDirectIsPassedOverAsNcclDid) {
  Job job(nodes_of("dgx-h100"), {.library = "nccl@2.21", .settings = {{"NCCL_ALGO", "direct"}}});
  EXPECT_EQ(job.pick(64 * MiB, Collective::alltoall), "direct/simple");
}

TEST(NcclForcing, TheFlagsBearOnCallsThatTheyCannotForce) {
  Job job(nodes_of("dgx-h100"), with_flags_as_variables({"nccl", "tree", "ll", 2}));
  const Plan plan = job.plan(GiB, Collective::all_gather);
  EXPECT_EQ(plan.protocol, "ll");
  EXPECT_EQ(plan.channels, 2);
}

}  // namespace
}  // namespace collsim::nccl
