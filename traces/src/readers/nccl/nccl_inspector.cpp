// NCCL Inspector: a line of JSON for each call that ended, with its duration but not its start.

#include <set>

#include "collsim/core/json_reader.hpp"
#include "collsim/core/numerals.hpp"
#include "collsim/core/text.hpp"
#include "readers/formats.hpp"
#include "readers/rank_writer.hpp"

namespace collsim::traces {
namespace inspector_reader {
namespace {

struct Record {
  std::string host;
  std::string pid;
  RecordedGroup group;
  Operation operation;
  std::int64_t sequence = 0;
};

std::optional<Record> read_record(const JsonValue& line, Recording& recording) {
  const auto transfer = line.find("p2p_perf");
  const JsonValue call = transfer ? *transfer : line.at("coll_perf");
  const std::string prefix = transfer ? "p2p" : "coll";
  const std::string name = call.at(prefix).text();
  auto operation = operation_named(name);
  if (!operation) {
    ++recording.notes[fmt::format("calls of {}, which is not modelled, left out", quote(name))];
    return std::nullopt;
  }
  const JsonValue header = line.at("header");
  const JsonValue metadata = line.at("metadata");
  Record record{printable(metadata.text_or("hostname", "")), metadata.text_or("pid", "")};
  RecordedGroup& group = record.group;
  group.name = printable(header.at("id").text());
  group.size = header.at("n_ranks").count(1, most_trace_ranks);
  group.place = header.at("rank").count(0, group.size - 1);
  Communication& communication = operation->communication;
  if (is_pairwise(*operation)) communication.peer = call.at("p2p_peer").count(0, group.size - 1);
  operation->duration = read_time(call.at(prefix + "_exec_time_us"), microsecond);
  const JsonValue size = call.at(prefix + "_msg_size_bytes");
  recording.records[record_name(*operation)].add(read_size(size), operation->duration);
  communication.size = read_size(size, has_pieces(communication.collective) ? group.size : 1);
  record.sequence = read_integer(call.at(prefix + "_sn"), 0);
  if (call.text_or(prefix + "_timing_source", "kernel_gpu") != "kernel_gpu") {
    ++recording.notes["durations from the host's clock, which are less exact"];
  }
  record.operation = std::move(*operation);
  return record;
}

std::vector<Record> read_records(const TraceFile& file, Recording& recording) {
  const std::string_view text = text_of(file);
  const auto lines = lines_of(text);
  std::vector<Record> records;
  for (int i = 0; i < std::ssize(lines); ++i) {
    const std::string_view line = trim(lines[i]);
    const bool is_title = records.empty() && !contains(line, "{");
    if (line.empty() || is_title) continue;
    if (i > 0 && i + 1 == std::ssize(lines) && !text.ends_with('\n') && !line.ends_with("}}")) {
      ++recording.notes["last lines that the end of the job cut short, left out"];
    } else if (auto record = read_record(JsonValue::parse({file.path, std::string(line)}, i + 1),
                                         recording)) {
      records.push_back(std::move(*record));
    }
  }
  return records;
}

Recording read(TraceFile& file) {
  Recording recording;
  std::vector<Record> records = read_records(file, recording);
  // A process that drives several GPUs has several places in a communicator, one for each.
  std::map<std::tuple<std::string, std::string, std::string>, std::set<int>> places;
  for (const Record& record : records) {
    places[{record.host, record.pid, record.group.name}].insert(record.group.place);
  }
  std::map<std::tuple<std::string, std::string, std::ptrdiff_t>, RankWriter> writers;
  for (Record& record : records) {
    Operation& operation = record.operation;
    const bool is_pair = is_pairwise(operation);
    if (is_pair && operation.communication.peer == record.group.place) {
      ++recording.notes["sends and receives within one rank, left out"];
      continue;
    }
    const std::set<int>& own = places[{record.host, record.pid, record.group.name}];
    const auto gpu = std::distance(own.begin(), own.find(record.group.place));
    RankWriter& writer =
        writers.try_emplace({record.host, record.pid, gpu}, file.path).first->second;
    writer.rank().host = record.host;
    operation.communication.group = writer.group(record.group);
    operation.stream = is_pair ? writer.peer_stream(operation) : writer.stream(record.group.name);
    const int added = writer.add(std::move(operation));
    if (!is_pair) writer.rank().sequences[added] = record.sequence;
    // Records get dropped, and those of sends and receives have no number that both ends share.
    recording.is_unfinished = recording.is_unfinished || is_pair;
  }
  for (auto& [gpu, writer] : writers) recording.ranks.push_back(std::move(writer.rank()));
  return recording;
}

bool recognises(const TraceFile& file) {
  const std::string_view start = file.head().substr(0, 4 * KiB);
  return contains(start, "\"inspector_output_format_version\"") ||
         (contains(start, "\"n_ranks\"") && contains(start, "\"coll_perf\""));
}

}  // namespace
}  // namespace inspector_reader

const Format nccl_inspector{"nccl-inspector", inspector_reader::recognises, inspector_reader::read};

}  // namespace collsim::traces
