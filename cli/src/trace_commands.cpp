#include <algorithm>

#include "collsim/calibration/trace_setup.hpp"
#include "collsim/core/paths.hpp"
#include "collsim/core/text.hpp"
#include "collsim/report/batch_report.hpp"
#include "collsim/report/html/figures.hpp"
#include "collsim/report/step_reports.hpp"
#include "collsim/report/trace_info_report.hpp"
#include "collsim/traces/chakra_files.hpp"
#include "collsim/traces/job_size.hpp"
#include "collsim/traces/native.hpp"
#include "collsim/traces/write_chakra.hpp"
#include "collsim/workloads/transformer_step.hpp"
#include "commands.hpp"
#include "inputs.hpp"
#include "trace_inputs.hpp"

namespace collsim::cli {
namespace {

const NameTable<FileKind>& conversion_names() {
  static const NameTable<FileKind> names("format", {{"native", FileKind::trace},
                                                    {"chakra", FileKind::chakra},
                                                    {"timeline", FileKind::timeline},
                                                    {"perfetto", FileKind::timeline}});
  return names;
}

FileKind converted_kind(const Arguments& arguments) {
  if (!arguments.export_format.empty()) return conversion_names().parse(arguments.export_format);
  return chakra_prefix_of(arguments.output) == arguments.output ? FileKind::trace
                                                                : FileKind::chakra;
}

void override_count(int& count, const std::string& text, std::string_view flag, int least = 1) {
  if (!text.empty()) count = parse_count(text, flag, least, largest_model_dimension);
}

ModelShape model_from(const TrainingArguments& given, Warnings& warnings) {
  ModelShape model;
  if (!given.config.empty()) model = read_model_config(read_text_file(given.config), warnings);
  override_count(model.layers, given.layers, "--layers");
  override_count(model.hidden, given.hidden, "--hidden");
  override_count(model.heads, given.heads, "--heads");
  override_count(model.kv_heads, given.kv_heads, "--kv-heads");
  override_count(model.feed_forward, given.feed_forward, "--ffn");
  // Where every layer has experts, theirs is the only such width.
  if (!given.feed_forward.empty() && model.dense_layers == 0) model.expert_feed_forward = 0;
  override_count(model.vocabulary, given.vocabulary, "--vocab", 0);
  override_count(model.experts, given.experts, "--experts", 0);
  override_count(model.experts_per_token, given.experts_per_token, "--experts-per-token");
  return model.completed();
}

void fill_gpus(TrainingPlan& plan, const TrainingArguments& given) {
  const int gpus = parse_count(given.gpus, "--gpus", 1, most_trace_ranks);
  const double copy = 1.0 * plan.tensor * plan.pipeline * plan.context;
  if (given.data.empty()) plan.data = std::max(1, static_cast<int>(gpus / copy));
  if (copy * plan.data == gpus) return;
  throw InputError("--dp x --tp x --pp x --cp makes {} GPUs, not {}. Change --gpus, or the plan",
                   copy * plan.data, gpus);
}

TrainingPlan training_plan_from(const Arguments& arguments, Warnings& warnings) {
  const TrainingArguments& given = arguments.training;
  TrainingPlan plan{.zero_stage = given.fsdp ? 3 : 0,
                    .is_sequence_parallel = given.sequence_parallel};
  override_count(plan.data, given.data, "--dp");
  override_count(plan.tensor, given.tensor, "--tp");
  override_count(plan.pipeline, given.pipeline, "--pp");
  override_count(plan.context, given.context, "--cp");
  override_count(plan.expert, given.expert, "--ep");
  if (!given.gpus.empty()) fill_gpus(plan, given);
  if (!given.zero_stage.empty()) plan.zero_stage = parse_count(given.zero_stage, "--zero", 0, 3);
  if (given.fsdp && plan.zero_stage != 3) throw InputError("--fsdp is --zero 3. Drop one of them");
  override_count(plan.sequence_length, given.sequence_length, "--sequence-length");
  override_count(plan.micro_batch_size, given.micro_batch_size, "--micro-batch-size");
  plan.micro_batches = plan.pipeline;
  override_count(plan.micro_batches, given.micro_batches, "--micro-batches");
  if (plan.is_sequence_parallel && plan.tensor == 1) {
    warn_once(warnings, "--sequence-parallel changes nothing without --tp");
  }
  if (plan.zero_stage > 0 && plan.replicas() == 1) {
    warn_once(warnings, "there is one replica, so --zero and --fsdp have nothing to shard");
  }
  if (!arguments.data_type.empty()) plan.data_type = data_type_names().parse(arguments.data_type);
  if (!given.peak_teraflops.empty())
    plan.peak_flops = to_number(given.peak_teraflops).value_or(0) * 1e12;
  if (!given.efficiency.empty()) plan.efficiency = parse_fraction(given.efficiency);
  return plan;
}

}  // namespace

Outcome simulate_trace(const Arguments& arguments, Warnings& warnings) {
  const Setup setup = setup_from(arguments, warnings);
  const Profile profile = profile_from(arguments, setup.topology, warnings);
  const StepOptions options = step_options_from(arguments);
  Trace trace = noted_trace_from(arguments.traces, arguments, warnings);
  if (options.what_if.data_parallel == 0) fill_system(trace, setup, warnings);
  const System system =
      system_for_trace(setup, trace, ranks_under(trace, options.what_if), warnings);
  const Step step = simulate_step(trace, system, profile, options, warnings);
  std::optional<Step> unchanged;
  if (options.what_if.changes_anything()) {
    Warnings said_already;
    unchanged = simulate_step(trace, system, profile, {options.measured_transit}, said_already);
  }
  if (!arguments.timeline.empty())
    write_file(arguments.timeline, write_timeline(trace, &step, warnings));
  Outcome outcome{report_step(step, unchanged ? &*unchanged : nullptr)};
  if (!arguments.html.empty()) outcome.figures = step_figures(step, outcome.report);
  return outcome;
}

Outcome compare_trace(const Arguments& arguments, Warnings& warnings) {
  const std::vector<std::string> traces = traces_among_files(arguments);
  for (const std::string& path : arguments.files) {
    if (std::ranges::count(traces, path) > 0) continue;
    throw InputError("{} is a trace, and {} is not. Compare them one at a time", traces.front(),
                     path);
  }
  const Setup setup = setup_from(arguments, warnings);
  Batch batch;
  const Step step = step_to_judge(traces, arguments, setup, batch, warnings);
  Outcome outcome{report_transit(step, compare_transit(step, warnings))};
  if (!batch.mismatches.empty())
    outcome.report = with_notices(batch, "", std::move(outcome.report));
  if (!arguments.html.empty()) outcome.figures = timeline_figures(step);
  return outcome;
}

Outcome show_trace(const Arguments& arguments, Warnings& warnings) {
  return {report_trace_info(trace_from(arguments.traces, arguments, warnings))};
}

Outcome convert_trace(const Arguments& arguments, Warnings& warnings) {
  const FileKind kind = converted_kind(arguments);
  if (kind == FileKind::timeline && step_options_from(arguments).what_if.changes_anything()) {
    throw InputError(
        "this timeline shows what was measured, which no what-if flag changes. Use `simulate "
        "--trace ... --timeline FILE`");
  }
  Trace trace = changed_trace_from(arguments, warnings);
  if (trace.programs.empty())
    throw InputError("the trace has no rank with a program. Give one that has");
  if (!arguments.data_parallel.empty()) std::erase(trace.notes, any_size_note);
  const auto holds_output = [&](const std::string& path) {
    return is_inside(arguments.output, path);
  };
  if (std::ranges::any_of(arguments.traces, holds_output)) trace.notes.emplace_back(copy_note);
  std::string written = arguments.output;
  if (kind == FileKind::chakra) {
    written = chakra_prefix_of(written);
    write_chakra(trace, written, warnings);
  } else {
    write_file(written, kind == FileKind::trace ? write_trace(trace)
                                                : write_timeline(trace, nullptr, warnings));
  }
  std::erase(trace.notes, copy_note);
  return {report_conversion(trace, conversion_names().name_of(kind), written)};
}

Outcome generate_trace(const Arguments& arguments, Warnings& warnings) {
  const ModelShape model = model_from(arguments.training, warnings);
  const TrainingPlan plan = training_plan_from(arguments, warnings);
  const Trace trace = generate_step(model, plan);
  write_file(arguments.output, write_trace(trace));
  return {report_generation(model, plan, trace, arguments.output)};
}

static void declare_generation(CLI::App& trace, Arguments& given) {
  TrainingArguments& training = given.training;
  Options(
      trace, given, generate_trace, "generate", "Write the training step of a transformer",
      "trace generate --model config.json --tp 8 --pp 4 --dp 16 --micro-batches 32 -o step.json")
      .value("-o,--output", "FILE", given.output, "The trace to write")
      .writes(FileKind::trace)
      .required()
      .tables()
      .heading("Model")
      .value("--model", "FILE", training.config,
             "A Hugging Face config.json; the flags override it")
      .value("--layers", "N", training.layers, "Transformer layers")
      .value("--hidden", "N", training.hidden, "The hidden size")
      .value("--heads", "N", training.heads, "Attention heads")
      .value("--kv-heads", "N", training.kv_heads, "Key and value heads (as many)")
      .value("--ffn", "N", training.feed_forward, "The gated feed-forward width (4 x hidden)")
      .value("--vocab", "N", training.vocabulary, "The vocabulary (0)")
      .value("--experts", "N", training.experts, "Experts in each layer (0)")
      .value("--experts-per-token", "N", training.experts_per_token, "How many a token visits (2)")
      .heading("Plan")
      .value("--dp", "N", training.data, "Data parallelism (1)")
      .value("--gpus", "N", training.gpus, "In place of --dp: as much of it as fills N GPUs")
      .value("--tp", "N", training.tensor, "Tensor parallelism (1)")
      .value("--pp", "N", training.pipeline, "Pipeline stages, under 1F1B (1)")
      .value("--cp", "N", training.context, "Context parallelism (1)")
      .value("--ep", "N", training.expert, "Expert parallelism, within --dp x --cp (1)")
      .value("--zero", "STAGE", training.zero_stage, "ZeRO's stage, from 0 to 3 (0)")
      .flag("--fsdp", training.fsdp, "Shard the weights: the same as --zero 3")
      .flag("--sequence-parallel", training.sequence_parallel,
            "Shard activations among the tensor-parallel ranks")
      .value("--sequence-length", "N", training.sequence_length, "Tokens in a sequence (4096)")
      .value("--micro-batch-size", "N", training.micro_batch_size, "Sequences in a micro-batch (1)")
      .value("--micro-batches", "N", training.micro_batches,
             "Micro-batches in a step (as many as stages)")
      .value("--dtype", "T", given.data_type, "Of weights, activations and gradients (bfloat16)")
      .heading("Compute")
      .value("--peak-tflops", "X", training.peak_teraflops, "A GPU's peak (989, an H100's)")
      .value("--efficiency", "FRACTION", training.efficiency,
             "The part that compute reaches (50%)");
}

void declare_trace(CLI::App& app, Arguments& given) {
  CLI::App& trace = add_family(app, "trace", "Inspect, convert and generate traces");
  Options(trace, given, show_trace, "info", "Count a trace's calls, and say what was assumed",
          "trace info profile/")
      .trace()
      .tables();
  Options(trace, given, convert_trace, "convert", "Write a trace in another format",
          "trace convert profile/ -o step.json")
      .trace()
      .value("-o,--output", "FILE", given.output, "The file to write, or Chakra's prefix")
      .writes([&given] { return converted_kind(given); })
      .required()
      .value("--to", "native|chakra|timeline", given.export_format,
             "The format (native, or chakra for a name that ends in .et)")
      .tables()
      .what_if();
  declare_generation(trace, given);
}

}  // namespace collsim::cli
