#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "collsim/core/error.hpp"
#include "collsim/core/file_kind.hpp"
#include "collsim/core/files.hpp"
#include "collsim/report/report.hpp"

namespace collsim::cli {

struct Outcome {
  Report report;
  bool holds = true;           ///< false if a check that the user asked for failed
  std::vector<Table> figures;  ///< what only a page draws
};

/// What `trace generate` is told.
struct TrainingArguments {
  std::string config, layers, hidden, heads, kv_heads, feed_forward, vocabulary;
  std::string experts, experts_per_token;
  std::string gpus, data, tensor, pipeline, context, expert, zero_stage;
  bool fsdp = false;
  bool sequence_parallel = false;
  std::string sequence_length, micro_batch_size, micro_batches, peak_teraflops, efficiency;
};

/// A file that a command writes. For Chakra it is a prefix, and for a capture or journal a folder.
struct Output {
  std::string flag;
  std::string path;
  FileKind kind;
};

struct Arguments;
using Command = std::function<Outcome(const Arguments&, Warnings&)>;

/// A command line, as it was typed. What was not given is empty.
struct Arguments {
  Command command;
  std::ostream* terminal = nullptr;  ///< where progress goes, if someone is watching
  bool json = false;
  bool csv = false;
  std::vector<std::string> files;
  std::string format;
  std::string output;

  std::string topology, fabric, nodes, gpus_per_node, placement, profile;
  bool local = false;
  std::vector<std::string> settings, degradations, failures, neighbours;
  std::string library, algorithm, protocol, channels, launch, detail, split;

  std::string collective, data_type, root, pair_sizes;
  std::vector<std::string> sizes;
  std::string first_size, last_size, factor;
  bool explain = false;
  bool sensitivity = false;

  std::vector<std::string> traces;
  std::string timeline;
  bool measured_transit = false;
  std::string compute_speed, data_parallel, bucket_size;
  std::vector<std::string> slow_ranks, data_groups;
  TrainingArguments training;

  std::string export_format;
  std::string tolerance;

  /// Read once, since it may be a pipe.
  mutable std::optional<TextFile> profile_file;

  std::string html;
  std::string name;  ///< of the command, such as "trace info"
  std::vector<Output> outputs;
  std::vector<std::string> input_values;  ///< of every other option that may name a file
};

/// Nothing if the words ask only for help or the version, which then goes to `out`.
std::optional<Arguments> parse_arguments(const std::vector<std::string>& words, std::ostream& out);

}  // namespace collsim::cli
