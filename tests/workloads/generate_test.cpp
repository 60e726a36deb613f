#include "collsim/traces/calls.hpp"
#include "collsim/traces/validate.hpp"
#include "collsim/workloads/transformer_step.hpp"
#include "support.hpp"

namespace collsim::generate_tests {
namespace {

using ::testing::ElementsAre;

constexpr Bytes layers = 4;
constexpr Bytes hidden = 512;
constexpr Bytes width = 2048;
constexpr Bytes sequence = 4096;
constexpr Bytes element = 2;
constexpr ModelShape dense{.layers = layers, .hidden = hidden, .heads = 8, .feed_forward = width};
constexpr Bytes attention_weights = 4 * hidden * hidden;
constexpr Bytes block_weights = 3 * hidden * width;
constexpr Bytes weight_bytes = layers * (attention_weights + block_weights) * element;
constexpr Bytes activation_bytes = sequence * hidden * element;

/// Over all the calls of one of the group's communicators in each stage.
Bytes bytes_of(const Trace& trace, std::string_view group, Collective collective) {
  Bytes total = 0;
  for (const CallSeries& series : list_calls(trace)) {
    for (const TraceCall& call : series.calls) {
      if (trace.groups[series.group].name == group && call.collective == collective)
        total += *call.size;
    }
  }
  return total;
}

ModelShape example(std::string_view name) {
  Warnings warnings;
  return read_model_config(read_text_file(source_path(name)), warnings).completed();
}

TEST(Generate, TheExamplesHaveTheirPublishedParameters) {
  EXPECT_NEAR(example("examples/llama-3-70b.json").parameters(), 70.6e9, 0.1e9);
  EXPECT_NEAR(example("examples/mixtral-8x7b.json").parameters(), 46.7e9, 0.1e9);
}

TEST(Generate, ReadsOtherSpellingsOfAConfig) {
  Warnings warnings;
  const TextFile gpt2{
      "config.json",
      R"({"n_layer": 12, "n_embd": 768, "n_head": 12, "n_inner": null, "vocab_size": 50257})"};
  EXPECT_NEAR(read_model_config(gpt2, warnings).completed().parameters(), 124e6, 1e6);
  EXPECT_THAT([&] { read_model_config({"config.json", "{}"}, warnings); },
              RefusesWith("config.json", "num_hidden_layers"));
}

TEST(Generate, ComputeIsSixFlopsForEachWeightAndTokenPlusAttention) {
  const Trace trace = generate_step(
      dense, {.tensor = 2, .micro_batches = 3, .peak_flops = 1e14, .efficiency = 0.4});
  Seconds compute{};
  for (const Operation& operation : trace.programs[0].operations)
    compute += operation.duration.value_or(Seconds());
  const double each_token = 6.0 * layers * (attention_weights + block_weights + sequence * hidden);
  EXPECT_NEAR(compute.count(), 3 * sequence * each_token / 2 / 4e13, 1e-12);
}

TEST(Generate, TensorParallelismReducesFourTimesALayer) {
  TrainingPlan plan{.tensor = 4, .micro_batches = 3};
  const Bytes expected = 4 * layers * 3 * activation_bytes;
  EXPECT_EQ(bytes_of(generate_step(dense, plan), "tp", Collective::all_reduce), expected);
  plan.is_sequence_parallel = true;
  EXPECT_EQ(bytes_of(generate_step(dense, plan), "tp", Collective::all_gather), expected);
  EXPECT_EQ(bytes_of(generate_step(dense, plan), "tp", Collective::reduce_scatter), expected);
}

TEST(Generate, EachZeroStageMovesItsMultipleOfTheWeights) {
  const auto multiples = [](int stage) {
    const Trace trace = generate_step(
        dense, {.data = 4, .tensor = 2, .pipeline = 2, .zero_stage = stage, .micro_batches = 5});
    std::vector<double> all;
    for (const Collective kind :
         {Collective::all_reduce, Collective::reduce_scatter, Collective::all_gather})
      all.push_back(2.0 * static_cast<double>(bytes_of(trace, "dp", kind)) / weight_bytes);
    return all;
  };
  EXPECT_THAT(multiples(0), ElementsAre(1, 0, 0));
  EXPECT_THAT(multiples(1), ElementsAre(0, 1, 1));
  EXPECT_THAT(multiples(2), ElementsAre(0, 5, 1));
  EXPECT_THAT(multiples(3), ElementsAre(0, 5, 10));
}

TEST(Generate, EachMicroBatchCrossesEachStageBoundaryTwice) {
  EXPECT_EQ(
      bytes_of(generate_step(dense, {.pipeline = 4, .micro_batches = 6}), "pp", Collective::send),
      2 * 6 * 3 * activation_bytes);
}

TEST(Generate, ContextParallelismGathersKeysAndValuesAndAddsReplicas) {
  const Trace trace = generate_step(dense, {.context = 4});
  EXPECT_EQ(bytes_of(trace, "cp", Collective::all_gather), 2 * layers * 2 * activation_bytes);
  EXPECT_EQ(bytes_of(trace, "cp", Collective::reduce_scatter), layers * 2 * activation_bytes);
  EXPECT_EQ(bytes_of(trace, "dp", Collective::all_reduce), weight_bytes);
}

TEST(Generate, ExpertsExchangeTokensAndReduceAmongTheirOwnReplicas) {
  ModelShape sparse = dense;
  sparse.experts = 8;
  const Trace trace = generate_step(sparse, {.data = 8, .expert = 4});
  EXPECT_EQ(bytes_of(trace, "ep", Collective::alltoall), 4 * layers * 2 * activation_bytes);
  EXPECT_EQ(bytes_of(trace, "dp", Collective::all_reduce), layers * attention_weights * element);
  EXPECT_EQ(bytes_of(trace, "expert_dp", Collective::all_reduce),
            layers * 2 * block_weights * element);
  EXPECT_THAT(std::ranges::find(trace.groups, "expert_dp", &Group::name)->communicators[1],
              ElementsAre(1, 5));
}

TEST(Generate, NoPlanDeadlocks) {
  ModelShape model = dense;
  model.experts = 2;
  model.vocabulary = 1000;
  for (int zero = 0; zero <= 3; ++zero) {
    for (const int stages : {1, 2, 4}) {
      for (const int batches : {1, 3, 4, 7}) {
        EXPECT_NO_THROW(validate_trace(generate_step(model, {.data = 2,
                                                             .tensor = 2,
                                                             .pipeline = stages,
                                                             .context = 2,
                                                             .expert = 2,
                                                             .zero_stage = zero,
                                                             .micro_batches = batches})));
      }
    }
  }
}

TEST(Generate, RefusesAPlanThatDoesNotDivideTheModel) {
  const auto under = [](TrainingPlan plan) { return [=] { generate_step(dense, plan); }; };
  EXPECT_THAT(under({.pipeline = 3}), RefusesWith("--pp 3", "4 layers"));
  EXPECT_THAT(under({.tensor = 16}), RefusesWith("--tp 16", "8 attention heads"));
  EXPECT_THAT(under({.context = 3}), RefusesWith("--cp 3", "4096 tokens"));
  EXPECT_THAT(under({.data = 2, .expert = 2}), RefusesWith("no experts"));
  EXPECT_THAT(under({.data = 1 << 20, .tensor = 8}), RefusesWith("limit"));
  EXPECT_THAT(under({.micro_batches = 1 << 20}), RefusesWith("Lower --micro-batches"));
  EXPECT_THAT(under({.efficiency = 0}), RefusesWith("--efficiency"));
}

}  // namespace
}  // namespace collsim::generate_tests
