// AICB's tables: one rank's calls, one after another, with their times if it ran them.

#include <algorithm>
#include <array>
#include <numeric>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/core/text_table.hpp"
#include "readers/formats.hpp"
#include "readers/megatron_groups.hpp"
#include "readers/record_values.hpp"

namespace collsim::traces {
namespace aicb_reader {
namespace {

constexpr std::array<std::string_view, 5> required{"comm_type", "comm_group", "comm_group_size",
                                                   "msg_size", "stage"};

const NameTable<Parallelism>& group_names() {
  static const NameTable<Parallelism> names("group", {{"tp_group", Parallelism::tp},
                                                      {"dp_group", Parallelism::dp},
                                                      {"pp_group", Parallelism::pp},
                                                      {"ep_group", Parallelism::ep},
                                                      {"ep_dp_group", Parallelism::ep_dp},
                                                      {"ep_tp_group", Parallelism::ep_tp},
                                                      {"all", Parallelism::all},
                                                      {"all_nodes", Parallelism::all},
                                                      {"embedding_group", Parallelism::pp}});
  return names;
}

/// Python writes an enumeration with its class in front.
std::string_view member_in(std::string_view cell) {
  return cell.substr(cell.rfind('.') + 1);
}

bool is_given(const TableRow& row, std::string_view column) {
  const std::string cell = lower(row.optional_text(column));
  return !cell.empty() && cell != "none" && cell != "nan";
}

/// The ranks of a line such as "[rank0 ~ rank127]".
struct RankRange {
  int first = 0;
  int count = 0;
};

RankRange range_in(std::string_view text) {
  static const RE2 range(R"(\[rank(\d+) ~ rank(\d+)\])");
  re2::StringPiece rest(text.data(), text.size());
  std::string first;
  std::string last;
  RankRange found;
  while (RE2::FindAndConsume(&rest, range, &first, &last)) {
    const int start = parse_count(first, "the first rank", 0, most_trace_ranks - 1);
    const int count = parse_count(last, "the last rank", start, most_trace_ranks - 1) - start + 1;
    if (found.count > 0 && (found.first != start || found.count != count)) {
      throw InputError("holds the tables of several ranges of ranks. Split it");
    }
    found = {start, count};
  }
  return found;
}

class Table {
 public:
  void read_row(const TableRow& row) {
    std::string type = folded(member_in(row.text("comm_type")));
    if (type == "epochend") return;
    Step step;
    if (type != "computation") step = call_in(row, type);
    Operation& operation = step.operation;
    operation.name = printable(row.optional_text("stage"));
    if (is_given(row, "_elapsed_time")) {
      operation.duration = checked_time(row.number("_elapsed_time"), millisecond);
    }
    if (is_given(row, "count") && row.number("count") != 1) {
      ++recording_.notes["rows whose count is not 1, taken once as AICB runs them"];
    }
    if (operation.kind == OperationKind::compute && !operation.duration) {
      ++recording_.notes["computations without a time, left out"];
      return;
    }
    if (operation.kind != OperationKind::compute) {
      recording_.records[record_name(operation)].add(operation.communication.size,
                                                     operation.duration);
    }
    if (operation.kind == OperationKind::barrier) operation.communication.size.reset();
    steps_.push_back(std::move(step));
  }

  Recording finish(const std::string& path, RankRange range) {
    if (steps_.empty()) throw InputError("lists no call. Give the table as AICB wrote it");
    Trace& trace = recording_.whole.emplace();
    const int stated = std::max(range.first + range.count, size_of(Parallelism::all).value_or(0));
    const int tp = size_of(Parallelism::tp).value_or(1);
    const int dp = size_of(Parallelism::dp)
                       .value_or(std::max(stated / tp, size_of(Parallelism::ep).value_or(1)));
    const auto stage_ranks =
        static_cast<int>(std::min<std::int64_t>(std::int64_t{tp} * dp, most_trace_ranks));
    const auto toward = [&](int way) {
      return std::ranges::count(steps_, way, &Step::toward) > 0 ? 1 : 0;
    };
    const int stage = std::max(range.first / stage_ranks, toward(-1));
    const int pp = std::max(divide_up(stated, stage_ranks), stage + 1 + toward(1));
    MegatronGroups groups(trace, tp, dp, pp, expert_ranks(tp, dp));
    // The stages of a pipeline differ, so the table then stands for one of them.
    const bool is_one_stage = toward(-1) + toward(1) > 0;
    Program program{.streams = {{"main"}}, .file = path};
    program.ranks.resize(is_one_stage ? stage_ranks : trace.ranks);
    std::iota(program.ranks.begin(), program.ranks.end(), is_one_stage ? stage * stage_ranks : 0);
    for (Step& step : steps_) {
      Operation& operation = step.operation;
      if (operation.kind != OperationKind::compute) {
        operation.communication.group = groups.group(step.role);
      }
      if (is_pairwise(operation)) operation.communication.peer = stage + step.toward;
      trace.is_captured = trace.is_captured || operation.duration.has_value();
      program.operations.push_back(std::move(operation));
    }
    trace.programs.push_back(std::move(program));
    return std::move(recording_);
  }

  void note(const std::string& text) { ++recording_.notes[text]; }

 private:
  struct Step {
    Operation operation;
    Parallelism role = Parallelism::all;
    int toward = 0;  ///< 1 for the next stage of the pipeline, -1 for the one before
  };

  Step call_in(const TableRow& row, const std::string& type) {
    static const RE2 of_tensor("(?:into)?tensor$");
    std::string name = type;
    RE2::Replace(&name, of_tensor, "");
    const auto operation = operation_named(name);
    // For its message, which suggests the nearest name.
    if (!operation) collective_names().parse(name);
    Step step{*operation, group_names().parse(member_in(row.text("comm_group")))};
    step.operation.communication.size = row.size("msg_size");
    step.operation.communication.data_type = DataType::bfloat16;
    if (is_pairwise(*operation)) {
      const std::string_view way = row.optional_text("additional");
      if (!way.ends_with("_next") && !way.ends_with("_prev")) {
        throw InputError(
            "the row names no peer. Write send_next, recv_prev or the like under additional");
      }
      step.role = Parallelism::pp;
      step.toward = way.ends_with("_next") ? 1 : -1;
    } else if (step.role != Parallelism::pp && is_given(row, "comm_group_size")) {
      const int size = row.count("comm_group_size", most_trace_ranks);
      const int known = sizes_.try_emplace(step.role, size).first->second;
      if (size != known) {
        throw InputError("the group has {} ranks here, but {} above. Correct one of the two", size,
                         known);
      }
    }
    return step;
  }

  std::optional<int> size_of(Parallelism role) const {
    const auto found = sizes_.find(role);
    return found == sizes_.end() ? std::nullopt : std::optional(found->second);
  }

  int expert_ranks(int tp, int dp) {
    if (const auto ep = size_of(Parallelism::ep)) return *ep;
    if (const auto replicas = size_of(Parallelism::ep_dp)) return std::max(dp / *replicas, 1);
    if (const auto both = size_of(Parallelism::ep_tp)) return std::max(*both / tp, 1);
    if (std::ranges::count(steps_, Parallelism::ep, &Step::role) > 0) {
      note("expert groups without a size, taken to be the data-parallel ones");
    }
    return dp;
  }

  std::vector<Step> steps_;
  std::map<Parallelism, int> sizes_;
  Recording recording_;
};

Recording read(TraceFile& file) {
  Table table;
  Warnings warnings;
  const TextFile text{file.path, std::string(text_of(file))};
  read_table(text, required, warnings, [&](const TableRow& row) { table.read_row(row); });
  for (const std::string& warning : warnings) table.note(warning);
  return located({file.path}, [&] { return table.finish(file.path, range_in(text.text)); });
}

bool recognises(const TraceFile& file) {
  return has_header(file.head().substr(0, 16 * KiB), required);
}

}  // namespace
}  // namespace aicb_reader

const Format aicb{"aicb", aicb_reader::recognises, aicb_reader::read};

}  // namespace collsim::traces
