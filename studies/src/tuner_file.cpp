#include "collsim/studies/tuner_file.hpp"

#include <limits>

#include "collsim/core/text.hpp"
#include "collsim/simulator/libraries/nccl/rules.hpp"

namespace collsim {
namespace {

/// The plugin reads 255 bytes at a time, and would take the rest of a longer comment for a row.
std::string tuner_comment(std::string_view text) {
  constexpr std::size_t longest = 200;
  return fmt::format("# {}\n", printable(text).substr(0, longest));
}

/// The plugin's -1 is meant to leave the channels alone, but leaves its own default of one.
/// It passes 0 on, which NCCL takes as no wish.
std::string tuner_row(const TuningRule& rule, const Tuning& tuning) {
  const std::uint64_t largest = rule.largest ? static_cast<std::uint64_t>(*rule.largest)
                                             : std::numeric_limits<std::uint64_t>::max();
  return fmt::format("{},{},{},{},{},{},{},{},-1,-1\n", folded(name_of(rule.collective)),
                     rule.smallest, largest, rule.way.algorithm, rule.way.protocol,
                     rule.way.channel_limit, tuning.nodes, tuning.ranks);
}

}  // namespace

std::string write_tuner_file(const Tuning& tuning, Warnings& warnings) {
  if (tuning.rules.empty()) {
    throw InputError(
        "the tuner file is for NCCL on two ranks or more, and this is {} on {}. Drop -o",
        quote(tuning.library.library), counted(tuning.ranks, "rank"));
  }
  constexpr int first_release_to_load_it = 24;
  if (const nccl::Rules rules = nccl::rules_for(tuning.library.version(), warnings);
      !rules.since(first_release_to_load_it)) {
    warn_once(warnings, fmt::format("NCCL 2.{} cannot load the example tuner plugin, which needs "
                                    "2.24. Set NCCL_ALGO and NCCL_PROTO, or tune a later version",
                                    rules.minor));
  }
  std::string text =
      tuner_comment(fmt::format("Predicted by collsim for {} on {}, {}", tuning.library.library,
                                counted(tuning.ranks, "rank"), tuning.topology)) +
      "# For NCCL's example tuner plugin, which finds it through NCCL_TUNER_CONFIG_FILE.\n"
      "# Before NCCL 2.30 it takes the cost table for pointers: use a later one, or correct that.\n"
      "# As shipped, that plugin runs any call that no row matches on ONE channel. Append a file\n"
      "# for each other communicator of the job, or make its `*nChannels = 1` a 0.\n"
      "# Channels of 0 are NCCL's own count. The first row that NCCL can run holds.\n";
  if (tuning.library.channels > 0) {
    text += tuner_comment(
        fmt::format("It assumes NCCL_MIN_CTAS={0} and NCCL_MAX_CTAS={0}", tuning.library.channels));
  }
  text +=
      "# collective,min_bytes,max_bytes,algorithm,protocol,channels,nNodes,nRanks,numPipeOps,"
      "regBuff\n";
  for (const Collective collective : tunable_collectives()) {
    text += "\n";
    for (const TuningRule& rule : tuning.rules) {
      if (rule.collective != collective) continue;
      if (rule.is_change) text += "# Departs from NCCL's own picks:\n";
      text += tuner_row(rule, tuning);
    }
    // NVLS, for one, does not take every type and operator.
    text += "# Where NCCL cannot run the above:\n" +
            tuner_row({collective, 0, std::nullopt, {"ring", "simple"}}, tuning);
  }
  return text;
}

}  // namespace collsim
