#include <algorithm>

#include <fmt/format.h>

#include "collsim/core/text.hpp"
#include "study_reports.hpp"

namespace collsim {
namespace {

/// "all_reduce at 256 KiB to 1 MiB, 16 MiB", for the calls that are worth changing.
std::string sizes_worth_changing(std::span<const TunedCall> calls) {
  std::string text;
  std::optional<Collective> named;
  for (std::size_t first = 0; first < calls.size(); ++first) {
    if (!calls[first].is_worth_changing()) continue;
    const Call& call = calls[first].call;
    std::size_t last = first;
    while (last + 1 < calls.size() && calls[last + 1].is_worth_changing() &&
           calls[last + 1].call.collective == call.collective &&
           calls[last + 1].call.size > calls[last].call.size)
      ++last;
    text += named == call.collective
                ? ", "
                : fmt::format("{}{} at ", named ? "; " : "", name_of(call.collective));
    text += format_size(call.size);
    if (last > first) text += " to " + format_size(calls[last].call.size);
    named = call.collective;
    first = last;
  }
  return text;
}

std::string tuning_answer(const Tuning& tuning) {
  const std::string where =
      fmt::format("On {} of {}", counted(tuning.ranks, "rank"), tuning.topology);
  const TunedCall& top = *std::ranges::max_element(tuning.calls, {}, [](const TunedCall& one) {
    return std::pair(one.is_worth_changing(), one.gain());
  });
  if (!top.is_worth_changing()) {
    return fmt::format("{}, {}'s own pick is as good as the model can tell, at every size tried.",
                       where, tuning.library.library);
  }
  return fmt::format(
      "{}, {} picks a slow way for {}. The most to gain is at {}, where {}, {} is {:.2f} times as "
      "fast.",
      where, tuning.library.library, sizes_worth_changing(tuning.calls), format_size(top.call.size),
      top.best.way.algorithm, top.best.way.protocol, 1 + top.gain());
}

Table table_of_rules(const Tuning& tuning) {
  Table table{"rules",
              {{"collective"},
               {"min_bytes"},
               {"max_bytes"},
               {"algorithm"},
               {"protocol"},
               {"channel_limit"},
               {"changed"}}};
  for (const TuningRule& rule : tuning.rules) {
    table.rows.push_back({std::string(name_of(rule.collective)), rule.smallest,
                          rule.largest ? Cell(*rule.largest) : Cell(), rule.way.algorithm,
                          rule.way.protocol, rule.way.channel_limit, rule.is_change});
  }
  return table;
}

}  // namespace

Report report_tuning(const Tuning& tuning, const std::string& path) {
  const bool has_several =
      tuning.calls.front().call.collective != tuning.calls.back().call.collective;
  Table table{"results",
              {{"collective", has_several ? "collective" : ""},
               {"size_bytes", "size", Style::size},
               {"library_algorithm", "library"},
               {"library_protocol", "protocol"},
               {"library_channels", "channels"},
               {"library_time_us", "time, us"},
               {"algorithm", "best"},
               {"protocol", "protocol"},
               {"channels", "channels"},
               {"time_us", "time, us"},
               {"gain", "gain", Style::percent},
               {"margin"},
               {"recommended", "change", Style::plain, Ink::green}}};
  for (const TunedCall& one : tuning.calls) {
    table.rows.push_back({std::string(name_of(one.call.collective)), one.call.size,
                          one.usual.way.algorithm, one.usual.way.protocol, one.usual.channels,
                          in_microseconds(one.usual.time), one.best.way.algorithm,
                          one.best.way.protocol, one.best.channels, in_microseconds(one.best.time),
                          one.gain(), one.margin, one.is_worth_changing()});
  }
  const std::string answer = tuning_answer(tuning);
  Report report{fmt::format("{}\n{}", wrap(answer, 0), to_text(table)),
                {{"answer", answer},
                 {"topology", tuning.topology},
                 {"ranks", tuning.ranks},
                 {"library", tuning.library.library}},
                {table, table_of_rules(tuning)}};
  if (path.empty()) return report;
  report.text +=
      "\n" + wrap(fmt::format("Wrote {}, for NCCL's example tuner plugin (NCCL_TUNER_CONFIG_FILE). "
                              "It covers communicators of {} on {}. As shipped, the plugin runs "
                              "any other on one channel: the file says what to do about that. "
                              "Confirm the gains with nccl-tests before you rely on them.",
                              path, counted(tuning.ranks, "rank"), counted(tuning.nodes, "node")),
                  0);
  return report;
}

}  // namespace collsim
