// Tensor, context, expert and pipeline calls run on the compute stream, since the next matrix needs
// their result. Weights and gradients move beside it, a layer at a time. A matrix costs two FLOPs
// for each weight and token, and its backward pass twice that.

#include "collsim/workloads/transformer_step.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "collsim/core/text.hpp"
#include "collsim/traces/spacing.hpp"

namespace collsim {
namespace generate {
namespace {

enum class Axis : std::uint8_t { tensor, context, expert, pipeline, data, expert_data };
enum class Pass : std::uint8_t { forward, backward };

Spacing spacing_of(Axis axis, const TrainingPlan& plan) {
  switch (axis) {
    case Axis::tensor:
      return {"tp", plan.tensor, 1};
    case Axis::context:
      return {"cp", plan.context, plan.tensor};
    case Axis::expert:
      return {"ep", plan.expert, plan.tensor};
    case Axis::pipeline:
      return {"pp", plan.pipeline, plan.tensor * plan.replicas()};
    case Axis::data:
      return {"dp", plan.replicas(), plan.tensor};
    case Axis::expert_data:
      break;
  }
  return {"expert_dp", plan.replicas() / plan.expert, plan.tensor * plan.expert};
}

/// What is gathered and reduced at once: a layer, the embedding or the output matrix.
struct Block {
  int layer = -1;
  double dense_weights = 0;  ///< on one rank, before any sharding
  double expert_weights = 0;
  double flops = 0;  ///< forward, if it is no layer
};

class StageWriter {
 public:
  StageWriter(const ModelShape& model, const TrainingPlan& plan, int stage, Trace& trace)
      : model_(model),
        plan_(plan),
        stage_(stage),
        trace_(trace),
        tokens_(1.0 * plan.micro_batch_size * plan.sequence_length / plan.context) {
    program_.ranks.resize(plan.ranks() / plan.pipeline);
    std::iota(program_.ranks.begin(), program_.ranks.end(), stage * program_.ranks.size());
    program_.streams = {{"compute"}};
    list_blocks();
  }

  /// 1F1B: forward passes fill the pipeline, the two kinds alternate, and backward ones drain it.
  Program write() && {
    const int count = plan_.micro_batches;
    const int warm_up = std::min(plan_.pipeline - 1 - stage_, count);
    for (int i = 0; i < warm_up; ++i) {
      exchange(0, -1);
      run(Pass::forward, false);
      exchange(+1, 0);
    }
    if (warm_up < count) exchange(0, -1);
    for (int i = warm_up; i < count; ++i) {
      run(Pass::forward, false);
      exchange(+1, +1);
      run(Pass::backward, i + 1 == count && warm_up == 0);
      exchange(-1, i + 1 < count ? -1 : 0);
    }
    for (int i = 0; i < warm_up; ++i) {
      exchange(0, +1);
      run(Pass::backward, i + 1 == warm_up);
      exchange(-1, 0);
    }
    if (plan_.zero_stage == 1 || plan_.zero_stage == 2) {
      const std::vector<int> reduced = last_reductions_;
      for (const Block& block : blocks_) move_weights(block, Collective::all_gather, reduced);
    }
    return std::move(program_);
  }

 private:
  void list_blocks() {
    const double embedding = model_.embedding_parameters() / plan_.tensor;
    if (stage_ == 0 && embedding > 0) blocks_.push_back({.dense_weights = embedding});
    const int layers = model_.layers / plan_.pipeline;
    for (int layer = stage_ * layers; layer < (stage_ + 1) * layers; ++layer) {
      const int experts = model_.has_experts(layer) ? model_.experts / plan_.expert : 0;
      blocks_.push_back(
          {layer,
           (model_.attention_parameters() + model_.dense_block_parameters(layer)) / plan_.tensor,
           experts * model_.block_parameters(model_.expert_feed_forward) / plan_.tensor});
    }
    if (stage_ + 1 == plan_.pipeline && embedding > 0) {
      const bool is_shared = model_.ties_embeddings && stage_ == 0;
      blocks_.push_back(
          {.dense_weights = is_shared ? 0 : embedding, .flops = 2 * embedding * tokens_});
    }
  }

  int add(Operation operation) {
    const auto index = static_cast<int>(program_.operations.size());
    if (operation.stream == 0) {
      operation.after = std::exchange(awaited_, {});
      latest_ = {index};
    }
    program_.operations.push_back(std::move(operation));
    return index;
  }

  void compute(std::string name, double flops, Pass pass) {
    const double time = flops / (plan_.peak_flops * plan_.efficiency);
    add({.name = std::move(name) + (pass == Pass::forward ? " forward" : " backward"),
         .duration = Seconds(pass == Pass::forward ? time : 2 * time)});
  }

  /// The index of the entry of that name, which `make` adds if there is none yet.
  template <typename Entry, typename Make>
  static int index_in(std::vector<Entry>& entries, std::string_view name, Make make) {
    const auto index = std::ranges::find(entries, name, &Entry::name) - entries.begin();
    if (index == std::ssize(entries)) entries.push_back(make());
    return static_cast<int>(index);
  }

  Communication call_in(Axis axis, Collective collective, double elements) {
    const double bytes = std::ceil(elements) * static_cast<double>(size_of(plan_.data_type));
    if (bytes > static_cast<double>(largest_size)) {
      throw InputError("a call would pass the limit of {}. Give a smaller model or micro-batch",
                       format_size(largest_size));
    }
    const Spacing spacing = spacing_of(axis, plan_);
    const int group =
        index_in(trace_.groups, spacing.name, [&] { return spacing.among(plan_.ranks()); });
    return {group, collective, static_cast<Bytes>(bytes), plan_.data_type};
  }

  void call(Axis axis, Collective collective, double elements) {
    if (spacing_of(axis, plan_).size == 1) return;
    add({.kind = OperationKind::collective, .communication = call_in(axis, collective, elements)});
  }

  /// What a rank holds of a layer's input.
  double own_activations() const {
    return tokens_ * model_.hidden / (plan_.is_sequence_parallel ? plan_.tensor : 1);
  }

  /// Sends to the stage so many further on, and receives from one, together. 0 is neither.
  void exchange(int to, int from) {
    const auto exists = [&](int offset) {
      return offset != 0 && stage_ + offset >= 0 && stage_ + offset < plan_.pipeline;
    };
    for (const bool sends : {true, false}) {
      if (!exists(sends ? to : from)) continue;
      Communication half = call_in(Axis::pipeline, Collective::send, own_activations());
      half.peer = stage_ + (sends ? to : from);
      half.joins_next = sends && exists(from);
      add({.kind = sends ? OperationKind::send : OperationKind::receive, .communication = half});
    }
  }

  /// Either pass through a block whose matrices are split among the tensor-parallel ranks.
  template <typename Work>
  void tensor_parallel(Work work) {
    const double activations = tokens_ * model_.hidden;
    if (plan_.is_sequence_parallel) call(Axis::tensor, Collective::all_gather, activations);
    work();
    call(Axis::tensor,
         plan_.is_sequence_parallel ? Collective::reduce_scatter : Collective::all_reduce,
         activations);
  }

  void attention(Pass pass) {
    const double head_columns = 1.0 * model_.head_size / plan_.tensor;
    const double keys_and_values = 2 * tokens_ * plan_.context * model_.kv_heads * head_columns;
    // Under a causal mask a token meets half of the sequence, in two products.
    const double scores = 2.0 * plan_.sequence_length * model_.heads * head_columns;
    tensor_parallel([&] {
      call(Axis::context, Collective::all_gather, keys_and_values);
      compute("attention", tokens_ * (2 * model_.attention_parameters() / plan_.tensor + scores),
              pass);
      if (pass == Pass::backward) call(Axis::context, Collective::reduce_scatter, keys_and_values);
    });
  }

  void feed_forward(int layer, Pass pass) {
    const int visits = model_.has_experts(layer) ? model_.experts_per_token : 0;
    const double weights = model_.dense_block_parameters(layer) +
                           visits * model_.block_parameters(model_.expert_feed_forward);
    tensor_parallel([&] {
      if (visits > 0) call(Axis::expert, Collective::alltoall, visits * own_activations());
      compute(visits > 0 ? "experts" : "feed-forward", 2 * tokens_ * weights / plan_.tensor, pass);
      if (visits > 0) call(Axis::expert, Collective::alltoall, visits * own_activations());
    });
  }

  /// Gathers a block's weights, or reduces its gradients, beside the compute.
  std::vector<int> move_weights(const Block& block, Collective collective,
                                const std::vector<int>& after) {
    std::vector<int> added;
    for (const Axis axis : {Axis::data, Axis::expert_data}) {
      const double weights = axis == Axis::data ? block.dense_weights : block.expert_weights;
      const Spacing spacing = spacing_of(axis, plan_);
      if (weights == 0 || spacing.size == 1) continue;
      const std::string name = fmt::format(
          "{} {}", spacing.name, collective == Collective::all_gather ? "weights" : "gradients");
      const int stream = index_in(program_.streams, name, [&] { return TraceStream{name}; });
      added.push_back(add({.kind = OperationKind::collective,
                           .stream = stream,
                           .after = after,
                           .communication = call_in(axis, collective, weights)}));
      if (collective == Collective::all_gather) continue;
      std::erase_if(last_reductions_,
                    [&](int i) { return program_.operations[i].stream == stream; });
      last_reductions_.push_back(added.back());
    }
    return added;
  }

  void run(Pass pass, bool is_last) {
    const bool is_forward = pass == Pass::forward;
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const Block& block = blocks_[is_forward ? i : blocks_.size() - 1 - i];
      if (plan_.zero_stage == 3) {
        // A block's weights are fetched while the one before it computes.
        awaited_ = move_weights(block, Collective::all_gather, before_previous_block_);
        before_previous_block_ = latest_;
      }
      if (block.layer < 0) {
        compute(block.flops > 0 ? "output" : "embedding", block.flops, pass);
      } else if (is_forward) {
        attention(pass);
        feed_forward(block.layer, pass);
      } else {
        feed_forward(block.layer, pass);
        attention(pass);
      }
      // Unsharded gradients add up in place until the last micro-batch.
      if (!is_forward && (is_last || plan_.zero_stage >= 2)) {
        move_weights(block,
                     plan_.zero_stage > 0 ? Collective::reduce_scatter : Collective::all_reduce,
                     latest_);
      }
    }
  }

  const ModelShape& model_;
  const TrainingPlan& plan_;
  int stage_;
  Trace& trace_;
  double tokens_;  ///< of a micro-batch, on one rank
  std::vector<Block> blocks_;
  Program program_;
  std::vector<int> latest_;   ///< the compute stream's last operation, once it has one
  std::vector<int> awaited_;  ///< by its next one
  std::vector<int> before_previous_block_;
  std::vector<int> last_reductions_;  ///< of each stream
};

}  // namespace
}  // namespace generate

Trace generate_step(const ModelShape& model, const TrainingPlan& plan) {
  const ModelShape whole = model.completed();
  check_training_plan(whole, plan);
  Trace trace{.ranks = plan.ranks()};
  for (int stage = 0; stage < plan.pipeline; ++stage)
    trace.programs.push_back(generate::StageWriter(whole, plan, stage, trace).write());
  return trace;
}

}  // namespace collsim
