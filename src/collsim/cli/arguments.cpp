#include "collsim/cli/arguments.hpp"

#include <CLI/CLI.hpp>

#include "collsim/cli/commands.hpp"
#include "collsim/core/names.hpp"

namespace collsim::cli {
namespace {

/// Declares one command's options.
class Options {
 public:
  Options(CLI::App& parent, Arguments& arguments, decltype(Arguments::command) command,
          const std::string& name, const std::string& purpose, const std::string& example)
      : app_(parent.add_subcommand(name, purpose)), given_(arguments) {
    app_->footer("Example:\n  collsim " + example);
    app_->callback([&arguments, command] { arguments.command = command; });
  }

  Options& value(const std::string& names, const std::string& kind, std::string& target,
                 const std::string& help) {
    last_ = app_->add_option(names, target, help)
                ->type_name(kind)
                ->group(group_)
                ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    return *this;
  }

  /// Without `several_words`, the option is repeated for each value, so that files can follow it.
  Options& list(const std::string& names, const std::string& kind, std::vector<std::string>& target,
                const std::string& help, bool several_words = false) {
    last_ = app_->add_option(names, target, help)
                ->type_name(kind)
                ->group(group_)
                ->allow_extra_args(several_words);
    return *this;
  }

  Options& flag(const std::string& name, bool& target, const std::string& help) {
    last_ = app_->add_flag(name, target, help)->group(group_);
    return *this;
  }

  Options& required() {
    last_->required();
    return *this;
  }

  Options& tables() {
    flag("--json", given_.json, "Print one JSON object");
    flag("--csv", given_.csv, "Print the rows as CSV");
    last_->excludes("--json");
    return *this;
  }

  Options& measurements() {
    list("FILE", "", given_.files, "Measurements, such as nccl-tests logs; - is standard input",
         true)
        .required();
    value("--format", "NAME", given_.format, "Their format, where the content leaves it open");
    return value("--collective", "C", given_.collective,
                 "The collective, for files that state none");
  }

  /// The options that follow are listed under this heading.
  Options& heading(std::string title) {
    group_ = std::move(title);
    return *this;
  }

  Options& trace_format() {
    return value("--format", "NAME", given_.format,
                 "The trace's format, where its content leaves it open");
  }

  Options& trace() {
    list("PATH", "", given_.traces, "The files or folders of one job's trace", true).required();
    return trace_format();
  }

  Options& step() {
    heading("Step");
    list("--trace", "PATH", given_.traces, "Simulate a trace, from its files or folders", true);
    trace_format();
    value("--timeline", "FILE", given_.timeline, "Write a timeline that Perfetto opens");
    flag("--measured-transit", given_.measured_transit,
         "Use the recorded transit times, not predicted ones");
    heading("What if");
    value("--compute-speed", "FACTOR", given_.compute_speed,
          "The GPUs computed so many times as fast");
    value("--data-parallel", "N", given_.data_parallel, "There were N data-parallel ranks");
    value("--bucket-size", "S", given_.bucket_size,
          "Gradients were reduced in buckets of this size");
    list("--data-group", "NAME", given_.data_groups, "The group that those two change");
    return list("--slow-rank", "RANK=FACTOR|DELAY", given_.slow_ranks,
                "A rank worked slower (3=1.2) or started late (3=4ms)");
  }

  Options& hardware() {
    group_ = "System";
    value("--topology", "PRESET|FILE", given_.topology,
          "A preset (see `topology list`), a JSON topology or NCCL's XML")
        .required();
    value("--nodes", "N", given_.nodes, "How many nodes");
    value("--gpus-per-node", "G", given_.gpus_per_node, "Use only the first G GPUs of each");
    return list("--set", "KEY=VALUE", given_.settings,
                "Change the hardware (nic.count=4) or a setting (NCCL_ALGO=Ring)");
  }

  Options& system() {
    hardware();
    list("--degrade", "LINK=FRACTION", given_.degradations,
         "Slow a link without the library knowing, as in nic:0:1=0.5");
    value("--profile", "FILE", given_.profile, "Parameters from `calibrate`");
    value("--library", "NAME[@VERSION]", given_.library, "nccl, rccl, hccl, mscclpp or mpi");
    value("--algorithm", "A", given_.algorithm,
          "Force one, such as ring, tree or nvls, or load an MSCCL XML file");
    value("--protocol", "P", given_.protocol, "Force ll, ll128 or simple");
    value("--channels", "C", given_.channels, "Run so many channels");
    value("--launch", "MODE", given_.launch,
          "process, thread, serial (one thread for all GPUs) or graph");
    value("--dtype", "T", given_.data_type, "The data type (float32)");
    value("--split", "RULE", given_.split,
          "Run groups side by side: node, rail, or as NCCL_TESTS_SPLIT");
    return value("--detail", "LEVEL", given_.detail, "stream, or chunk to simulate every transfer");
  }

 private:
  CLI::App* app_;
  Arguments& given_;
  CLI::Option* last_ = nullptr;
  std::string group_ = "Options";
};

void declare_predictions(CLI::App& app, Arguments& given) {
  Options(app, given, simulate, "simulate", "Predict a collective's time, or a whole step's",
          "simulate --topology dgx-h100 --nodes 4 --collective all_reduce -b 8 -e 8G -f 4")
      .value("--collective", "C", given.collective,
             "all_reduce, all_gather, reduce_scatter, broadcast, reduce, alltoall, sendrecv, "
             "gather or scatter")
      .list("--size", "S", given.sizes, "Sizes of the whole buffer, such as 64K 1G", true)
      .value("-b,--minbytes", "S", given.first_size, "The first size of a range")
      .value("-e,--maxbytes", "S", given.last_size, "Its last size")
      .value("-f,--stepfactor", "F", given.factor, "The factor from one size to the next (2)")
      .value("--pair-sizes", "FILE", given.pair_sizes,
             "An uneven alltoall: a table of what each rank sends to each")

      .value("--root", "RANK", given.root, "The root (0)")
      .flag("--explain", given.explain, "Say what was picked and why, and where the time goes")
      .tables()
      .step()
      .system();
  Options(app, given, compare, "compare",
          "Set predicted beside measured time, for benchmarks or a trace",
          "compare all_reduce.log --topology dgx-a100")
      .measurements()
      .tables()
      .system();
  Options(app, given, calibrate, "calibrate",
          "Fit a profile's physical parameters to benchmarks or a trace",
          "calibrate *.log --topology dgx-a100 -o site.json")
      .value("-o,--output", "PROFILE", given.output, "The profile to write")
      .required()
      .measurements()
      .tables()
      .system();
  Options(app, given, diagnose, "diagnose",
          "Say whether a cluster runs as it should, and if not, why",
          "diagnose all_reduce.log --topology dgx-a100")
      .measurements()
      .tables()
      .system();
  Options(app, given, diff, "diff",
          "Find regressions from one run to another, or between the library versions in one file",
          "diff old.log new.log --tolerance 3%")
      .value("--tolerance", "PERCENT", given.tolerance,
             "The slowdown allowed (5%, and 15% for MSCCL++'s latency rows)")
      .measurements()
      .tables();
}

void declare_topology(CLI::App& app, Arguments& given) {
  CLI::App& topology = *app.add_subcommand("topology", "List, show, import and export hardware")
                            ->require_subcommand(1);
  Options(topology, given, list_topologies, "list", "List the presets", "topology list").tables();
  Options(topology, given, show_topology, "show", "Show a system's devices, links and paths",
          "topology show --topology aws-p4d --nodes 2")
      .tables()
      .hardware();
  Options(topology, given, import_topology, "import",
          "Convert NCCL's topology XML to collsim's format",
          "topology import node.xml -o node.json")
      .value("FILE", "", given.topology, "The file to convert")
      .required()
      .value("-o,--output", "FILE", given.output, "The topology to write")
      .required()
      .tables();
  Options(topology, given, export_topology, "export",
          "Write a system as JSON to edit, or as a Graphviz drawing",
          "topology export --topology dgx-h100 --to json -o mine.json")
      .value("--to", "json|dot", given.export_format, "The format (json)")
      .value("-o,--output", "FILE", given.output, "Write it here, and not to standard output")
      .hardware();
}

void declare_generation(CLI::App& trace, Arguments& given) {
  TrainingArguments& training = given.training;
  Options(
      trace, given, generate_trace, "generate", "Write the training step of a transformer",
      "trace generate --model config.json --tp 8 --pp 4 --dp 16 --micro-batches 32 -o step.json")
      .value("-o,--output", "FILE", given.output, "The trace to write")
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
  CLI::App& trace =
      *app.add_subcommand("trace", "Inspect, convert and generate traces")->require_subcommand(1);
  Options(trace, given, show_trace, "info", "Count a trace's calls, and say what was assumed",
          "trace info profile/")
      .trace()
      .tables();
  Options(trace, given, convert_trace, "convert", "Write a trace in another format",
          "trace convert profile/ -o step.json")
      .trace()
      .value("-o,--output", "FILE", given.output, "The file to write, or Chakra's prefix")
      .required()
      .value("--to", "native|chakra|timeline", given.export_format,
             "The format (native, or chakra for a name that ends in .et)")
      .tables();
  declare_generation(trace, given);
}

/// CLI11 reports a misspelt command only as a missing one.
void check_command_names(const CLI::App& app, std::span<const std::string> words) {
  const auto commands = app.get_subcommands({});
  if (commands.empty() || words.empty() || words.front().starts_with('-')) return;
  std::vector<std::string_view> names;
  for (const CLI::App* command : commands) {
    if (command->get_name() == words.front())
      return check_command_names(*command, words.subspan(1));
    names.emplace_back(command->get_name());
  }
  throw unknown_name("command", words.front(), names);
}

}  // namespace

std::optional<Arguments> parse_arguments(const std::vector<std::string>& words, std::ostream& out) {
  Arguments given;
  CLI::App app("Simulates collective communication on a graph of the hardware.", "collsim");
  app.set_version_flag("--version", "collsim " COLLSIM_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->column_width(32);
  declare_predictions(app, given);
  declare_topology(app, given);
  declare_trace(app, given);
  check_command_names(app, words);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request, out);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError("{}. Add --help to see the usage", error.what());
  }
  return given;
}

}  // namespace collsim::cli
