// Chakra's files, in the form that ASTRA-sim runs. It aborts on a metadata node, lacks some
// collectives, stalls on a call of one rank or of no bytes, and runs one call at a time on a rank.

#include "collsim/traces/write_chakra.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <protozero/pbf_builder.hpp>

#include "call_order.hpp"
#include "chakra_schema.hpp"
#include "collsim/core/files.hpp"
#include "collsim/core/text.hpp"
#include "collsim/traces/calls.hpp"
#include "collsim/traces/chakra_files.hpp"
#include "collsim/traces/native.hpp"
#include "readers/record_values.hpp"

namespace collsim {
namespace chakra_writer {
namespace {

using namespace chakra_schema;
using Ids = std::vector<std::uint64_t>;

using Memberships = std::map<int, GroupMembership>;

/// ASTRA-sim cuts an all-gather's piece into chunks, and never ends if those are empty.
constexpr Bytes least_piece = 64;

template <typename Field>
void add_number(protozero::pbf_builder<Field>& message, const char* name, AttributeField width,
                std::int64_t value) {
  protozero::pbf_builder<AttributeField> attribute(message, Field::attribute);
  attribute.add_string(AttributeField::name, name);
  attribute.add_int64(width, value);
}

template <typename Field>
void add_text(protozero::pbf_builder<Field>& message, const char* name, std::string_view value) {
  protozero::pbf_builder<AttributeField> attribute(message, Field::attribute);
  attribute.add_string(AttributeField::name, name);
  attribute.add_string(AttributeField::string, value.data(), value.size());
}

int comm_type_of(Collective collective) {
  return static_cast<int>(std::ranges::find(collectives, collective) - collectives.begin());
}

/// The collective that ASTRA-sim has, and whose busiest link carries about as much. It takes a
/// broadcast to last as long as it was recorded to, and so to be free where it was not.
Collective runnable_as(const Operation& operation, bool is_timed) {
  using enum Collective;
  const Collective collective = operation.communication.collective;
  if (operation.kind == OperationKind::barrier) return all_reduce;
  if (collective == reduce) return reduce_scatter;
  const bool spreads =
      collective == gather || collective == scatter || (collective == broadcast && !is_timed);
  return spreads ? all_gather : collective;
}

std::string metadata_of(const Trace& trace, const Memberships& memberships, bool is_recorded) {
  std::string bytes;
  protozero::pbf_builder<MetadataField> metadata(bytes);
  metadata.add_string(MetadataField::version, "0.0.4");
  if (std::ranges::count(trace.notes, copy_note) > 0) add_text(metadata, own::note, copy_note);
  add_number(metadata, own::ranks, AttributeField::int64, trace.ranks);
  if (!is_recorded) {
    add_number(metadata, own::is_unrecorded, AttributeField::boolean, 1);
    return bytes;
  }
  auto groups = nlohmann::json::array();
  for (const auto& [group, member] : memberships) {
    const bool is_everyone =
        std::ssize(*member.ranks) == trace.ranks && std::ranges::is_sorted(*member.ranks);
    groups.push_back({{"pg_name", std::to_string(member.number)},
                      {"name", trace.groups[group].name},
                      {"ranks", is_everyone ? std::vector<int>{} : *member.ranks},
                      {"group_size", member.ranks->size()}});
  }
  add_text(metadata, own::groups,
           groups.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  return bytes;
}

/// For --comm-group-configuration. ASTRA-sim has group 0, of all ranks, by itself.
std::string groups_text(const std::vector<Memberships>& memberships) {
  std::map<int, std::string> lines;
  for (const Memberships& of_rank : memberships) {
    for (const auto& [group, member] : of_rank) {
      if (member.number == 0 || member.place > 0) continue;
      lines[member.number] =
          fmt::format("\n  \"{}\": [{}]", member.number, fmt::join(*member.ranks, ", "));
    }
  }
  std::string text = "{";
  for (const auto& [number, line] : lines) text += (text.size() > 1 ? "," : "") + line;
  return text + "\n}\n";
}

/// What a rank that was not recorded must do for the others to finish. `calls` become its own.
Program program_of_unrecorded(const Trace& trace, const std::vector<int>& programs,
                              const std::vector<Memberships>& memberships,
                              std::vector<OrderedCall>& calls) {
  Program program{.streams = {{"calls"}}};
  for (OrderedCall& call : calls) {
    Operation operation = trace.programs[programs[call.rank]].operations[call.operation];
    if (traces::is_pairwise(operation)) {
      operation.kind =
          operation.kind == OperationKind::send ? OperationKind::receive : OperationKind::send;
      operation.communication.peer = memberships[call.rank].at(operation.communication.group).place;
    }
    operation.stream = 0;
    operation.after.clear();
    operation.communication.joins_next = false;
    call.operation = static_cast<int>(program.operations.size());
    program.operations.push_back(std::move(operation));
  }
  return program;
}

/// One node's message. The widths of its attributes are those that Chakra's feeder reads.
class NodeMessage {
 public:
  NodeMessage(std::uint64_t id, const std::string& name, NodeType type, const Ids& after,
              bool is_on_host) {
    node_.add_uint64(NodeField::id, id);
    node_.add_string(NodeField::name, name);
    node_.add_enum(NodeField::type, static_cast<int>(type));
    node_.add_packed_uint64(NodeField::data_dependencies, after.begin(), after.end());
    add("is_cpu_op", AttributeField::boolean, is_on_host ? 1 : 0);
  }

  void add(const char* name, AttributeField width, std::int64_t value) {
    add_number(node_, name, width, value);
  }
  void add(const char* name, std::string_view value) { add_text(node_, name, value); }

  void add_dependency(std::uint64_t id) {
    node_.add_packed_uint64(NodeField::data_dependencies, &id, &id + 1);
  }

  void set_duration(std::int64_t whole_us) { node_.add_int64(NodeField::duration_us, whole_us); }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  protozero::pbf_builder<NodeField> node_{bytes_};
};

/// One rank's file. Chakra has only dependencies, so the order of a stream is written as those.
class RankFile {
 public:
  RankFile(const Program& program, const Memberships& memberships,
           std::span<const OrderedCall> calls, Warnings& warnings)
      : program_(program),
        memberships_(memberships),
        warnings_(warnings),
        streams_(program.streams.size()),
        calls_(program.operations.size()),
        turns_(program.operations.size()) {
    // The first id is for the rank's late start.
    std::uint64_t next = 2;
    for (const Operation& operation : program.operations) {
      Ids& ids = ids_.emplace_back();
      while (ids.size() < transfers_of(operation).size() || ids.empty()) ids.push_back(next++);
    }
    // A collective holds its rank until the others come, so it must not start before a call that
    // they still wait for. A receive holds nothing.
    std::uint64_t last = 0;
    for (const OrderedCall& call : calls) {
      calls_[call.operation] = call;
      if (!holds_network(program.operations[call.operation])) continue;
      turns_[call.operation] = std::exchange(last, ids_[call.operation].front());
    }
  }

  std::string write(const std::string& metadata) {
    append(metadata);
    if (program_.start > Seconds{}) {
      NodeMessage delay(1, "start", NodeType::compute, {}, false);
      delay.add(own::is_on_host, AttributeField::boolean, 1);
      delay.set_duration(std::llround(in_microseconds(program_.start)));
      append(delay.bytes());
      for (StreamState& stream : streams_) stream.before = {1};
    }
    for (std::size_t i = 0; i < ids_.size(); ++i) write_operation(i);
    if (ids_.empty() || std::ranges::any_of(program_.streams, &TraceStream::is_host)) write_end();
    return std::move(bytes_);
  }

 private:
  struct StreamState {
    Ids before;  ///< what the next operation follows
    Ids batch;   ///< sends and receives that start together with it
    double unwritten_us = 0;
  };

  struct Transfer {
    NodeType type;
    int peer;  ///< a place
  };

  void append(const std::string& message) {
    protozero::add_varint_to_buffer(&bytes_, message.size());
    bytes_ += message;
  }

  /// ASTRA-sim's statistics throw on a rank that had work on the host, which it survives only if
  /// that rank's last node is compute. It also refuses a file without nodes.
  void write_end() {
    Ids after;
    for (const StreamState& stream : streams_)
      std::ranges::copy(stream.before, std::back_inserter(after));
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
    NodeMessage node(ids_.empty() ? 2 : ids_.back().back() + 1, "end", NodeType::compute, after,
                     false);
    node.add(own::is_added, AttributeField::boolean, 1);
    append(node.bytes());
  }

  int members_of(const Operation& operation) const {
    return static_cast<int>(memberships_.at(operation.communication.group).ranks->size());
  }

  /// Chakra has no collective for the two that pass data to the next rank.
  std::vector<Transfer> transfers_of(const Operation& operation) const {
    const Communication& call = operation.communication;
    if (operation.kind == OperationKind::send) return {{NodeType::send, call.peer}};
    if (operation.kind == OperationKind::receive) return {{NodeType::receive, call.peer}};
    if (!passes_on(operation)) return {};
    const GroupMembership& member = memberships_.at(call.group);
    const int size = static_cast<int>(member.ranks->size());
    const int previous = (member.place + size - 1) % size;
    const bool all_send = call.collective == Collective::sendrecv;
    std::vector<Transfer> transfers;
    if (size == 1) return transfers;
    if (all_send || member.place == call.peer) {
      transfers.push_back({NodeType::send, (member.place + 1) % size});
    }
    if (all_send || previous == call.peer) transfers.push_back({NodeType::receive, previous});
    return transfers;
  }

  bool holds_network(const Operation& operation) const {
    if (!traces::is_pairwise(operation) && !passes_on(operation)) return members_of(operation) > 1;
    const std::vector<Transfer> transfers = transfers_of(operation);
    return !transfers.empty() && transfers.front().type == NodeType::send;
  }

  /// Marks the dependency, so that collsim does not read it back as part of the trace.
  static void add_turn(NodeMessage& node, std::uint64_t turn, const Ids& after) {
    if (turn == 0 || std::ranges::count(after, turn) > 0) return;
    node.add_dependency(turn);
    node.add(own::added_dependency, AttributeField::int64, static_cast<std::int64_t>(turn));
  }

  static bool passes_on(const Operation& operation) {
    const Collective collective = operation.communication.collective;
    return operation.kind == OperationKind::collective &&
           (collective == Collective::sendrecv || collective == Collective::send);
  }

  void write_operation(std::size_t index) {
    const Operation& operation = program_.operations[index];
    const Ids& ids = ids_[index];
    StreamState& stream = streams_[operation.stream];
    Ids after = stream.before;
    for (const int other : operation.after) {
      std::ranges::copy(ids_[other], std::back_inserter(after));
    }
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
    const std::vector<Transfer> transfers = transfers_of(operation);
    for (std::size_t i = 0; i < transfers.size(); ++i) {
      write_transfer(index, transfers[i], ids[i], after,
                     operation.communication.joins_next || i + 1 < transfers.size());
    }
    const bool is_collective = operation.kind != OperationKind::compute &&
                               !traces::is_pairwise(operation) && !passes_on(operation);
    if (is_collective) {
      write_collective(index, after);
    } else if (transfers.empty()) {
      write_compute(operation, ids.front(), after);
    }
    std::ranges::copy(ids, std::back_inserter(stream.batch));
    if (!operation.communication.joins_next) stream.before = std::exchange(stream.batch, {});
  }

  void write_compute(const Operation& operation, std::uint64_t id, const Ids& after) {
    const bool is_host = program_.streams[operation.stream].is_host;
    NodeMessage node(id, operation.name, NodeType::compute, after, is_host);
    node.add(is_host ? "tid" : "stream", AttributeField::int64, operation.stream);
    // Durations are whole microseconds. Carrying the rest over keeps a stream's total.
    double& unwritten = streams_[operation.stream].unwritten_us;
    if (operation.kind == OperationKind::compute) {
      unwritten += in_microseconds(operation.duration.value_or(Seconds{}));
    }
    const std::int64_t whole = std::max(0LL, std::llround(unwritten));
    unwritten -= static_cast<double>(whole);
    node.set_duration(whole);
    append(node.bytes());
  }

  void add_call(NodeMessage& node, const Operation& operation) {
    const Communication& call = operation.communication;
    if (!call.size && operation.kind != OperationKind::barrier) {
      warn_once(warnings_,
                "ASTRA-sim needs every size, and runs those that were not recorded as a few bytes");
    }
    node.add("pg_name", std::to_string(memberships_.at(call.group).number));
    node.add("stream", AttributeField::int64, operation.stream);
    node.add(own::size, AttributeField::int64, call.size.value_or(-1));
    node.add(own::data_type, data_type_names().name_of(call.data_type));
    if (operation.duration) node.set_duration(std::llround(in_microseconds(*operation.duration)));
  }

  void write_transfer(std::size_t index, Transfer transfer, std::uint64_t id, const Ids& after,
                      bool joins_next) {
    const Operation& operation = program_.operations[index];
    const GroupMembership& member = memberships_.at(operation.communication.group);
    const bool sends = transfer.type == NodeType::send;
    const bool is_alone = transfer.peer == member.place;
    NodeMessage node(id, operation.name, is_alone ? NodeType::compute : transfer.type, after,
                     false);
    if (is_alone) node.add(own::node_type, AttributeField::int32, static_cast<int>(transfer.type));
    node.add("comm_size", AttributeField::int64, std::max<Bytes>(calls_[index].size, 1));
    node.add("comm_src", AttributeField::int32,
             member.ranks->at(sends ? member.place : transfer.peer));
    node.add("comm_dst", AttributeField::int32,
             member.ranks->at(sends ? transfer.peer : member.place));
    node.add("comm_tag", AttributeField::int32, member.number);
    add_call(node, operation);
    if (sends) add_turn(node, turns_[index], after);
    if (joins_next) node.add(own::joins_next, AttributeField::boolean, 1);
    append(node.bytes());
  }

  /// Members must give one size, or their messages do not match.
  void add_runnable_call(NodeMessage& node, const Operation& operation, const OrderedCall& call) {
    const Collective collective = runnable_as(operation, call.is_timed);
    if (operation.kind == OperationKind::barrier ||
        collective != operation.communication.collective) {
      warn_once(
          warnings_,
          fmt::format(
              "ASTRA-sim simulates no {}, so each is written as the {} that loads the links alike",
              verb_of(operation), name_of(collective)));
    }
    if (!operation.communication.splits.empty()) {
      warn_once(warnings_,
                "Chakra has no uneven all-to-all, so ASTRA-sim runs an even one of the mean size");
    }
    node.add("comm_type", AttributeField::int64, comm_type_of(collective));
    node.add("comm_size", AttributeField::int64,
             is_sized_by_piece(collective)
                 ? std::max(divide_up(call.size, members_of(operation)), least_piece)
                 : std::max<Bytes>(call.size, 1));
  }

  /// One of a single rank moves nothing, and is written as compute.
  void write_collective(std::size_t index, const Ids& after) {
    const Operation& operation = program_.operations[index];
    const Communication& call = operation.communication;
    const bool is_alone = members_of(operation) == 1;
    NodeMessage node(ids_[index].front(), operation.name,
                     is_alone ? NodeType::compute : NodeType::collective, after, false);
    if (is_alone) {
      node.add(own::node_type, AttributeField::int32, static_cast<int>(NodeType::collective));
    } else {
      add_runnable_call(node, operation, calls_[index]);
    }
    add_call(node, operation);
    node.add(own::comm_type, AttributeField::int64,
             operation.kind == OperationKind::barrier ? barrier : comm_type_of(call.collective));
    if (has_root(call.collective)) node.add(own::root, AttributeField::int32, call.peer);
    if (!call.splits.empty()) node.add(own::splits, fmt::to_string(fmt::join(call.splits, " ")));
    add_turn(node, turns_[index], after);
    append(node.bytes());
  }

  const Program& program_;
  const Memberships& memberships_;
  Warnings& warnings_;
  std::vector<StreamState> streams_;
  // By operation.
  std::vector<Ids> ids_;
  std::vector<OrderedCall> calls_;
  Ids turns_;  ///< the send or collective before it, or 0
  std::string bytes_;
};

}  // namespace
}  // namespace chakra_writer

void write_chakra(const Trace& trace, const std::string& prefix, Warnings& warnings) {
  using namespace chakra_writer;
  const auto memberships = memberships_by_rank(trace);
  const std::vector<int> programs = programs_by_rank(trace);
  std::vector<std::vector<OrderedCall>> calls = order_calls(trace);
  for (int rank = 0; rank < trace.ranks; ++rank) {
    const bool is_recorded = programs[rank] >= 0;
    const Program assumed =
        is_recorded ? Program{} : program_of_unrecorded(trace, programs, memberships, calls[rank]);
    RankFile file(is_recorded ? trace.programs[programs[rank]] : assumed, memberships[rank],
                  calls[rank], warnings);
    write_file(chakra_rank_file(prefix, rank),
               file.write(metadata_of(trace, memberships[rank], is_recorded)));
  }
  if (trace.ranks == 1) {
    write_file(chakra_rank_file(prefix, 1),
               RankFile({}, {}, {}, warnings).write(metadata_of(trace, {}, false)));
    warnings.emplace_back(
        "ASTRA-sim needs two ranks, so the export has a second that does nothing");
  }
  write_file(chakra_groups_file(prefix), groups_text(memberships));
  // What is left of a larger export would join this one.
  for (const auto& [rank, path] : chakra_files_at(prefix)) {
    if (rank >= std::max(trace.ranks, 2)) std::filesystem::remove(path);
  }
  if (const auto unrecorded = std::ranges::count(programs, -1); unrecorded > 0) {
    warnings.push_back(
        fmt::format("ASTRA-sim needs every rank, so the files of {} that the trace lacks hold only "
                    "the calls that the others make with them",
                    counted(unrecorded, "rank")));
  }
}

}  // namespace collsim
