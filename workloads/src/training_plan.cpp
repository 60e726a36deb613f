#include "collsim/workloads/training_plan.hpp"

#include <algorithm>

namespace collsim {

void check_training_plan(const ModelShape& model, const TrainingPlan& plan) {
  if (std::min({plan.data, plan.tensor, plan.pipeline, plan.context, plan.expert,
                plan.sequence_length, plan.micro_batch_size, plan.micro_batches}) < 1 ||
      plan.zero_stage < 0 || plan.zero_stage > 3) {
    throw InputError("a plan's counts start at 1, and ZeRO's stages run from 0 to 3");
  }
  if (1.0 * plan.data * plan.tensor * plan.pipeline * plan.context > most_trace_ranks) {
    throw InputError("the plan has more than the limit of {} ranks. Lower {}", most_trace_ranks,
                     flag::dp);
  }
  if (constexpr int most_passes = 65'536; 1.0 * model.layers * plan.micro_batches > most_passes) {
    throw InputError("layers times micro-batches are past the limit of {}. Lower {}", most_passes,
                     flag::micro_batches);
  }
  constexpr double least_flops = 1e9;
  const bool is_plausible = plan.efficiency > 0 && plan.efficiency <= 1 &&
                            plan.peak_flops * plan.efficiency >= least_flops;
  if (!is_plausible) {
    throw InputError("give an {} above 0, up to 1, and a {} that leaves at least 1 GFLOP/s",
                     flag::efficiency, flag::peak_tflops);
  }
  const auto check_divides = [](std::string_view flag, int parts, int whole, std::string_view of) {
    if (whole % parts == 0) return;
    throw InputError("{} {} does not divide the {} {}. Give it a divisor of {}", flag, parts, whole,
                     of, whole);
  };
  check_divides(flag::pp, plan.pipeline, model.layers, "layers");
  check_divides(flag::tp, plan.tensor, model.heads, "attention heads");
  check_divides(flag::tp, plan.tensor, model.kv_heads, "key and value heads");
  check_divides(flag::tp, plan.tensor, model.feed_forward, "feed-forward columns");
  check_divides(flag::cp, plan.context, plan.sequence_length, "tokens of a sequence");
  if (plan.is_sequence_parallel) {
    check_divides(flag::tp, plan.tensor, plan.sequence_length / plan.context,
                  fmt::format("tokens that {} shares out", flag::sequence_parallel));
  }
  if (plan.expert > 1 && model.experts == 0)
    throw InputError("the model has no experts to spread. Drop {}, or give {}", flag::ep,
                     flag::experts);
  if (model.experts == 0) return;
  check_divides(flag::tp, plan.tensor, model.expert_feed_forward, "columns of an expert");
  check_divides(flag::ep, plan.expert, model.experts, "experts");
  check_divides(flag::ep, plan.expert, plan.replicas(), "data- and context-parallel ranks");
}

}  // namespace collsim
