#include "collsim/calibration/partial_replay.hpp"

#include "collsim/calibration/trace_setup.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/traces/generate/transformer_step.hpp"
#include "support.hpp"

namespace collsim {
namespace {

/// 1,024 ranks replayed on two nodes of eight. The simulator stands in for the hardware, under a
/// profile that the replay is not told.
class SmallJob : public testing::Test {
 protected:
  SmallJob() {
    for (int rank = 0; rank < job.ranks; ++rank) job.hosts[rank / 8].ranks.push_back(rank);
    site.parameters["nic.infiniband-ndr.efficiency"].value = 0.7;
    site.parameters["gpu.sm90.link_efficiency"].value = 0.6;
  }

  replay::ReplayResult measure(Trace sample) {
    const Step step = simulate_step(sample, setup, site, {}, warnings);
    replay::ReplayResult result{.job = job, .is_complete = true};
    for (const StepCall& made : step.calls) {
      const TraceCall& call = *made.call;
      for (const CallPart part : call.parts)
        sample.programs[part.program].operations[part.operation].duration = made.transit;
      if (call.kind == OperationKind::barrier) continue;
      const std::vector<int>& members = step.parties[made.parties].members.front();
      const auto [nodes, width] = job.spread(members);
      result.points.push_back({call.collective, *call.size, call.data_type, 0,
                               static_cast<int>(members.size()), nodes, width});
      result.points.back().time = made.transit;
      result.points.back().wait = Seconds();
    }
    result.trace = std::move(sample);
    return result;
  }

  Step estimate(const collsim::Setup& whole) {
    const PartialReplay partial(trace, whole, shipped_profile(), job, warnings);
    return partial.step_from(measure(partial.sample()), warnings).step;
  }

  Trace trace = generate_step(ModelShape{.layers = 4, .hidden = 4096, .heads = 32}.completed(),
                              {.data = 64, .tensor = 8, .pipeline = 2, .micro_batches = 2});
  collsim::Setup setup{.topology = load_preset("dgx-h100")};
  replay::JobShape job{.library = "nccl@2.27", .ranks = 16, .hosts = {{"a"}, {"b"}}};
  Profile site = shipped_profile();
  Warnings warnings;
};

TEST_F(SmallJob, MeasuresTheGroupsThatFitAndPredictsTheRestFromThem) {
  const Step step = estimate(setup);
  for (const StepCall& made : step.calls)
    EXPECT_EQ(made.price->is_measured, step.parties[made.parties].members.front().size() <= 8);
  const Seconds truth = simulate_step(trace, setup, site, {}, warnings).total;
  EXPECT_NEAR(step.total / truth, 1, 0.03);
  EXPECT_LT(simulate_step(trace, setup, shipped_profile(), {}, warnings).total / truth, 0.95);
}

TEST_F(SmallJob, AFaultOfTheLargeJobSlowsItsMeasuredCallsToo) {
  collsim::Setup faulty = setup;
  faulty.degrade("nvlink:100:0=0.25");
  const Seconds truth = simulate_step(trace, faulty, site, {}, warnings).total;
  EXPECT_GT(truth / simulate_step(trace, setup, site, {}, warnings).total, 1.15);
  EXPECT_NEAR(estimate(faulty).total / truth, 1, 0.1);
}

TEST_F(SmallJob, ACallIsMeasuredOnlyOnItsOwnLayoutOfNodes) {
  // Sixteen ranks are enough for a tensor group, but not eight on one host.
  job.hosts = {
      {"a", {0, 1, 2, 3}}, {"b", {4, 5, 6, 7}}, {"c", {8, 9, 10, 11}}, {"d", {12, 13, 14, 15}}};
  const Trace sample = PartialReplay(trace, setup, shipped_profile(), job, warnings).sample();
  std::vector<std::vector<int>> layouts;
  for (const Group& group : std::span(sample.groups).subspan(1))
    layouts.push_back(group.communicators[0]);
  using Ranks = std::vector<int>;
  EXPECT_THAT(layouts,
              testing::UnorderedElementsAre(Ranks{0, 1, 2, 3}, Ranks{0, 4}, Ranks{0, 4, 8, 12}));

  job = {.ranks = 1, .hosts = {{"a", {0}}}};
  EXPECT_THAT([&] { PartialReplay(trace, setup, shipped_profile(), job, warnings); },
              RefusesWith("no two members"));
}

}  // namespace
}  // namespace collsim
