#pragma once

#include "collsim/traces/trace.hpp"
#include "collsim/workloads/model.hpp"

namespace collsim {

/// How a step is spread over GPUs. Ranks count through tensor, context, data and then pipeline
/// parallelism, as Megatron's do.
struct TrainingPlan {
  int data = 1;
  int tensor = 1;
  int pipeline = 1;
  int context = 1;
  int expert = 1;  ///< carved out of the data- and context-parallel ranks
  /// What the replicas shard: 1 the optimiser, 2 also gradients, 3 also weights, as FSDP does.
  int zero_stage = 0;
  bool is_sequence_parallel = false;

  int sequence_length = 4096;
  int micro_batch_size = 1;
  int micro_batches = 1;
  DataType data_type = DataType::bfloat16;  ///< of weights, activations and gradients

  double peak_flops = 989e12;  ///< an H100 SXM's, for dense 16-bit matrices
  double efficiency = 0.5;     ///< the part of that which compute reaches

  /// Ranks that hold the same dense weights.
  int replicas() const { return data * context; }
  int ranks() const { return tensor * replicas() * pipeline; }
};

/// Refuses a plan that does not divide the completed model, with the reason.
void check_training_plan(const ModelShape& model, const TrainingPlan& plan);

}  // namespace collsim
