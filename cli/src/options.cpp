#include "options.hpp"

#include <CLI/CLI.hpp>

#include "outputs.hpp"

namespace collsim::cli {

struct Options::Outputs {
  std::map<const CLI::Option*, std::function<FileKind()>> kinds;
  bool are_checked_by_command = false;

  /// Divides the values that were given into outputs and possible inputs.
  void list(const CLI::App& command, Arguments& arguments) const {
    for (const CLI::Option* option : command.get_options()) {
      if (option->count() == 0) continue;
      const std::string flag = option->check_sname("o") ? "-o" : option->get_name();
      if (const auto kind = kinds.find(option); kind != kinds.end()) {
        arguments.outputs.push_back({flag, option->results().back(), kind->second()});
      } else if (flag != "--to" && flag != "--format" && flag != "--collective") {
        std::ranges::copy(option->results(), std::back_inserter(arguments.input_values));
      }
    }
  }
};

Options::Options(CLI::App& parent, Arguments& arguments, Command command, const std::string& name,
                 const std::string& purpose, const std::string& example)
    : app_(parent.add_subcommand(name, purpose)),
      outputs_(std::make_shared<Outputs>()),
      given_(arguments) {
  app_->footer("Example:\n  collsim " + example);
  app_->callback([&arguments, app = app_, outputs = outputs_, chosen = std::move(command)] {
    outputs->list(*app, arguments);
    arguments.command = [outputs, chosen](const Arguments& given, Warnings& warnings) {
      if (!outputs->are_checked_by_command) check_outputs(given);
      return chosen(given, warnings);
    };
  });
}

Options& Options::value(const std::string& names, const std::string& kind, std::string& target,
                        const std::string& help) {
  last_ = app_->add_option(names, target, help)
              ->type_name(kind)
              ->group(group_)
              ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  return *this;
}

Options& Options::list(const std::string& names, const std::string& kind,
                       std::vector<std::string>& target, const std::string& help,
                       bool several_words) {
  last_ = app_->add_option(names, target, help)
              ->type_name(kind)
              ->group(group_)
              ->allow_extra_args(several_words);
  return *this;
}

Options& Options::flag(const std::string& name, bool& target, const std::string& help) {
  last_ = app_->add_flag(name, target, help)->group(group_);
  return *this;
}

Options& Options::required() {
  last_->required();
  return *this;
}

Options& Options::writes(FileKind kind) {
  return writes([kind] { return kind; });
}

Options& Options::writes(std::function<FileKind()> kind) {
  outputs_->kinds[last_] = std::move(kind);
  return *this;
}

Options& Options::checks_outputs_itself() {
  outputs_->are_checked_by_command = true;
  return *this;
}

Options& Options::tables() {
  flag("--json", given_.json, "Print one JSON object");
  flag("--csv", given_.csv, "Print the rows as CSV");
  last_->excludes("--json");
  return value("--html", "FILE", given_.html, "Also write a page with charts, which works offline")
      .writes(FileKind::page);
}

Options& Options::measurements() {
  list("FILE", "", given_.files, "Measurements, such as nccl-tests logs; - is standard input", true)
      .required();
  value("--format", "NAME", given_.format, "Their format, where the content leaves it open");
  return value("--collective", "C", given_.collective, "The collective, for files that state none");
}

Options& Options::heading(std::string title) {
  group_ = std::move(title);
  return *this;
}

Options& Options::trace_format() {
  return value("--format", "NAME", given_.format,
               "The trace's format, where its content leaves it open");
}

Options& Options::trace() {
  list("PATH", "", given_.traces, "The files or folders of one job's trace", true).required();
  return trace_format();
}

Options& Options::step() {
  heading("Step");
  list("--trace", "PATH", given_.traces, "Simulate a trace, from its files or folders", true);
  trace_format();
  value("--timeline", "FILE", given_.timeline, "Write a timeline that Perfetto opens")
      .writes(FileKind::timeline);
  flag("--measured-transit", given_.measured_transit,
       "Use the recorded transit times, not predicted ones");
  return what_if();
}

Options& Options::what_if() {
  heading("What if");
  value("--compute-speed", "FACTOR", given_.compute_speed,
        "The GPUs computed so many times as fast");
  value("--data-parallel", "N", given_.data_parallel, "There were N data-parallel ranks");
  value("--bucket-size", "S", given_.bucket_size, "Gradients were reduced in buckets of this size");
  list("--data-group", "NAME", given_.data_groups, "The group that those two change");
  return list("--slow-rank", "RANK=FACTOR|DELAY", given_.slow_ranks,
              "A rank worked slower (3=1.2) or started late (3=4ms)");
}

Options& Options::hardware() {
  group_ = "System";
  value("--topology", "PRESET|FILE", given_.topology,
        "A preset (see `topology list`), or a file in any topology format");
  flag("--local", given_.local, "In place of --topology: this machine");
  value("--fabric", "FILE", given_.fabric, "Take the switches from this file");
  value("--nodes", "N", given_.nodes, "How many nodes");
  value("--gpus-per-node", "G", given_.gpus_per_node, "Use only the first G GPUs of each");
  return list("--set", "KEY=VALUE", given_.settings,
              "Change the hardware (nic.count=4) or a setting (NCCL_ALGO=Ring)");
}

Options& Options::system() {
  hardware();
  list("--degrade", "LINK=FRACTION", given_.degradations,
       "Slow a link without the library knowing, as in nic:0:1=0.5 or spine:2=0.5@20ms");
  list("--fail", "LINK", given_.failures,
       "Lose a link, NIC or switch, as in spine:2 or nic:0:1@20ms");
  value("--placement", "RULE|HOSTS", given_.placement,
        "packed, spread, random, or a list or file of hosts");
  list("--neighbour,--neighbor", "NODES:C:SIZE", given_.neighbours,
       "Another job on the fabric, as in 64:alltoall:1G");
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

Options& Options::calls() {
  return value("--collective", "C", given_.collective,
               "all_reduce, all_gather, reduce_scatter, broadcast, reduce, alltoall, sendrecv, "
               "gather or scatter")
      .list("--size", "S", given_.sizes, "Sizes of the whole buffer, such as 64K 1G", true)
      .value("-b,--minbytes", "S", given_.first_size, "The first size of a range")
      .value("-e,--maxbytes", "S", given_.last_size, "Its last size")
      .value("-f,--stepfactor", "F", given_.factor, "The factor from one size to the next (2)")
      .value("--pair-sizes", "FILE", given_.pair_sizes,
             "An uneven alltoall: a table of what each rank sends to each")
      .value("--root", "RANK", given_.root, "The root (0)");
}

CLI::App& add_family(CLI::App& parent, const std::string& name, const std::string& purpose) {
  return *parent.add_subcommand(name, purpose)->require_subcommand(1);
}

}  // namespace collsim::cli
