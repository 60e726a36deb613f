#include <algorithm>

#include "collsim/api/commands.hpp"
#include "collsim/core/paths.hpp"
#include "collsim/traces/chakra_files.hpp"
#include "collsim/traces/job_size.hpp"
#include "collsim/traces/native.hpp"
#include "collsim/traces/write_chakra.hpp"
#include "collsim/workloads/transformer_step.hpp"
#include "outputs.hpp"
#include "trace_inputs.hpp"

namespace collsim::api {
namespace {

ModelShape model_from(const GenerateTraceRequest& request, Warnings& warnings) {
  ModelShape model;
  if (!request.config.empty()) model = read_model_config(read_text_file(request.config), warnings);
  for (const auto& [field, value] : request.overrides) {
    model.*field = value;
    // Where every layer has experts, theirs is the only such width.
    if (field == &ModelShape::feed_forward && model.dense_layers == 0)
      model.expert_feed_forward = 0;
  }
  return model.completed();
}

TrainingPlan training_plan_from(const GenerateTraceRequest& request, Warnings& warnings) {
  TrainingPlan plan = request.plan;
  const double copy = 1.0 * plan.tensor * plan.pipeline * plan.context;
  if (plan.data == 0) plan.data = std::max(1, static_cast<int>(request.gpus / copy));
  if (request.gpus > 0 && copy * plan.data != request.gpus) {
    throw InputError("{} x {} x {} x {} makes {} GPUs, not {}. Change {}, or the plan", flag::dp,
                     flag::tp, flag::pp, flag::cp, copy * plan.data, request.gpus, flag::gpus);
  }
  plan.zero_stage = request.zero_stage.value_or(request.is_fsdp ? 3 : 0);
  if (request.is_fsdp && plan.zero_stage != 3)
    throw InputError("{} is {} 3. Drop one of them", flag::fsdp, flag::zero);
  if (plan.micro_batches == 0) plan.micro_batches = plan.pipeline;
  if (plan.is_sequence_parallel && plan.tensor == 1) {
    warn_once(warnings,
              fmt::format("{} changes nothing without {}", flag::sequence_parallel, flag::tp));
  }
  if (plan.zero_stage > 0 && plan.replicas() == 1) {
    warn_once(warnings, fmt::format("there is one replica, so {} and {} have nothing to shard",
                                    flag::zero, flag::fsdp));
  }
  return plan;
}

}  // namespace

const NameTable<FileKind>& trace_output_names() {
  static const NameTable<FileKind> names("format", {{"native", FileKind::trace},
                                                    {"chakra", FileKind::chakra},
                                                    {"timeline", FileKind::timeline},
                                                    {"perfetto", FileKind::timeline}});
  return names;
}

FileKind ConvertTraceRequest::kind() const {
  return to.value_or(chakra_prefix_of(output) == output ? FileKind::trace : FileKind::chakra);
}

SourcedTrace run(const TraceInfoRequest& request, Warnings& warnings) {
  check_outputs(request);
  return trace_from(request.traces, request.format, warnings);
}

ConvertedTrace run(const ConvertTraceRequest& request, Warnings& warnings) {
  check_outputs(request);
  const FileKind kind = request.kind();
  if (kind == FileKind::timeline && request.what_if.changes_anything()) {
    throw InputError(
        "this timeline shows what was measured, which no what-if flag changes. Use `simulate {} "
        "... {} FILE`",
        flag::trace, flag::timeline);
  }
  ConvertedTrace result{changed_trace_from(request, request.what_if, warnings), request.output};
  Trace& trace = result.trace;
  if (trace.programs.empty())
    throw InputError("the trace has no rank with a program. Give one that has");
  if (request.what_if.data_parallel > 0) std::erase(trace.notes, any_size_note);
  const auto holds_output = [&](const std::string& path) {
    return is_inside(request.output, path);
  };
  if (std::ranges::any_of(request.traces, holds_output)) trace.notes.emplace_back(copy_note);
  if (kind == FileKind::trace) write_file(result.path, write_trace(trace));
  if (kind == FileKind::chakra) {
    result.path = chakra_prefix_of(result.path);
    write_chakra(trace, result.path, warnings);
  }
  std::erase(trace.notes, copy_note);
  return result;
}

GeneratedTrace run(const GenerateTraceRequest& request, Warnings& warnings) {
  check_outputs(request);
  GeneratedTrace result{model_from(request, warnings), training_plan_from(request, warnings)};
  result.trace = generate_step(result.model, result.plan);
  write_file(request.output, write_trace(result.trace));
  return result;
}

}  // namespace collsim::api
