#include "collsim/traces/write_chakra.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include <fmt/format.h>
#include <protozero/pbf_builder.hpp>

#include "collsim/core/files.hpp"
#include "collsim/core/text.hpp"
#include "collsim/traces/calls.hpp"
#include "collsim/traces/chakra_schema.hpp"
#include "collsim/traces/native.hpp"

namespace collsim {
namespace chakra_writer {
namespace {

using namespace chakra_schema;
using Ids = std::vector<std::uint64_t>;

/// A rank's communicator in one group.
struct Membership {
  int number = 0;  ///< ASTRA-sim reads a group's name as a number, and 0 is all ranks
  const std::vector<int>* ranks = nullptr;
  int place = 0;
};

/// By rank, then by group.
std::vector<std::map<int, Membership>> memberships_of(const Trace& trace) {
  std::vector<std::map<int, Membership>> memberships(trace.ranks);
  int number = 0;
  bool has_default = false;
  for (int g = 0; g < std::ssize(trace.groups); ++g) {
    for (const std::vector<int>& ranks : trace.groups[g].communicators) {
      const bool is_default =
          !has_default && std::ssize(ranks) == trace.ranks && std::ranges::is_sorted(ranks);
      has_default = has_default || is_default;
      if (!is_default) ++number;
      for (int place = 0; place < std::ssize(ranks); ++place) {
        memberships[ranks[place]][g] = {is_default ? 0 : number, &ranks, place};
      }
    }
  }
  return memberships;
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
    protozero::pbf_builder<AttributeField> attribute(node_, NodeField::attribute);
    attribute.add_string(AttributeField::name, name);
    attribute.add_int64(width, value);
  }

  void set_group(int number) {
    protozero::pbf_builder<AttributeField> attribute(node_, NodeField::attribute);
    attribute.add_string(AttributeField::name, "pg_name");
    attribute.add_string(AttributeField::string, std::to_string(number));
  }

  void set_inputs(const std::string& values) {
    protozero::pbf_builder<InputsField>(node_, NodeField::inputs)
        .add_string(InputsField::values, values);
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
  RankFile(const Program& program, const std::map<int, Membership>& memberships, Warnings& warnings)
      : program_(program),
        memberships_(memberships),
        warnings_(warnings),
        streams_(program.streams.size()) {
    // The first two ids are for the groups and for the rank's late start.
    std::uint64_t next = 2;
    for (const Operation& operation : program.operations) {
      Ids& ids = ids_.emplace_back();
      while (ids.size() < transfers_of(operation).size() || ids.empty()) ids.push_back(next++);
    }
  }

  std::string write(bool is_copy) {
    std::string metadata;
    protozero::pbf_builder<MetadataField> fields(metadata);
    fields.add_string(MetadataField::version, "0.0.4");
    if (is_copy) {
      protozero::pbf_builder<AttributeField> attribute(fields, MetadataField::attribute);
      attribute.add_string(AttributeField::name, "collsim_note");
      attribute.add_string(AttributeField::string, std::string(copy_note));
    }
    append(metadata);
    write_groups();
    if (program_.start > Seconds{}) {
      NodeMessage delay(1, "start", NodeType::compute, {}, true);
      delay.set_duration(std::llround(in_microseconds(program_.start)));
      append(delay.bytes());
      for (StreamState& stream : streams_) stream.before = {1};
    }
    for (std::size_t i = 0; i < ids_.size(); ++i) write_operation(program_.operations[i], ids_[i]);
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

  /// As PyTorch's converter writes them.
  void write_groups() {
    std::vector<std::string> groups;
    groups.reserve(memberships_.size());
    for (const auto& [group, own] : memberships_) {
      groups.push_back(fmt::format(
          R"({{"pg_name": "{}", "ranks": [{}], "group_size": {}}})", own.number,
          own.number == 0 ? "" : fmt::to_string(fmt::join(*own.ranks, ", ")), own.ranks->size()));
    }
    NodeMessage node(0, "## process_group:init ##", NodeType::metadata, {}, true);
    node.set_inputs(fmt::format("['[{}]']", fmt::join(groups, ", ")));
    append(node.bytes());
  }

  /// Chakra has no collective for the two that pass data to the next rank.
  std::vector<Transfer> transfers_of(const Operation& operation) const {
    const Communication& call = operation.communication;
    if (operation.kind == OperationKind::send) return {{NodeType::send, call.peer}};
    if (operation.kind == OperationKind::receive) return {{NodeType::receive, call.peer}};
    if (!passes_on(operation)) return {};
    const Membership& own = memberships_.at(call.group);
    const int size = static_cast<int>(own.ranks->size());
    const int previous = (own.place + size - 1) % size;
    const bool all_send = call.collective == Collective::sendrecv;
    std::vector<Transfer> transfers;
    if (size == 1) return transfers;
    if (all_send || own.place == call.peer) {
      transfers.push_back({NodeType::send, (own.place + 1) % size});
    }
    if (all_send || previous == call.peer) transfers.push_back({NodeType::receive, previous});
    return transfers;
  }

  static bool passes_on(const Operation& operation) {
    const Collective collective = operation.communication.collective;
    return operation.kind == OperationKind::collective &&
           (collective == Collective::sendrecv || collective == Collective::send);
  }

  void write_operation(const Operation& operation, const Ids& ids) {
    StreamState& stream = streams_[operation.stream];
    Ids after = stream.before;
    for (const int other : operation.after) {
      std::ranges::copy(ids_[other], std::back_inserter(after));
    }
    std::ranges::sort(after);
    after.erase(std::unique(after.begin(), after.end()), after.end());
    const std::vector<Transfer> transfers = transfers_of(operation);
    for (std::size_t i = 0; i < transfers.size(); ++i) {
      write_transfer(operation, transfers[i], ids[i], after);
    }
    if (transfers.empty() && (operation.kind == OperationKind::compute || passes_on(operation))) {
      write_compute(operation, ids.front(), after);
    } else if (transfers.empty()) {
      write_collective(operation, ids.front(), after);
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

  void add_call(NodeMessage& node, const Operation& operation, int pieces) {
    const Communication& call = operation.communication;
    if (!call.size && operation.kind != OperationKind::barrier) {
      warn_once(warnings_,
                "Chakra needs every size: those that were not recorded are written as 0");
    }
    node.add("comm_size", AttributeField::int64, divide_up(call.size.value_or(0), pieces));
    node.set_group(memberships_.at(call.group).number);
    if (operation.duration) node.set_duration(std::llround(in_microseconds(*operation.duration)));
  }

  void write_transfer(const Operation& operation, Transfer transfer, std::uint64_t id,
                      const Ids& after) {
    const Membership& own = memberships_.at(operation.communication.group);
    const bool sends = transfer.type == NodeType::send;
    NodeMessage node(id, operation.name, transfer.type, after, false);
    add_call(node, operation, 1);
    node.add("comm_src", AttributeField::int32, own.ranks->at(sends ? own.place : transfer.peer));
    node.add("comm_dst", AttributeField::int32, own.ranks->at(sends ? transfer.peer : own.place));
    node.add("comm_tag", AttributeField::int32, own.number);
    append(node.bytes());
  }

  void write_collective(const Operation& operation, std::uint64_t id, const Ids& after) {
    const Communication& call = operation.communication;
    const bool is_barrier = operation.kind == OperationKind::barrier;
    if (is_barrier || (has_root(call.collective) && call.collective != Collective::broadcast)) {
      warn_once(warnings_, fmt::format("Chakra has a {}, but ASTRA-sim does not run one",
                                       is_barrier ? "barrier" : name_of(call.collective)));
    }
    if (!call.splits.empty()) {
      warn_once(warnings_, "Chakra has no uneven all-to-all: only each rank's total is written");
    }
    if (has_root(call.collective) && call.peer != 0) {
      warn_once(warnings_,
                "Chakra has no root for a collective: it becomes the group's first rank");
    }
    NodeMessage node(id, operation.name, NodeType::collective, after, false);
    node.add("comm_type", AttributeField::int64,
             is_barrier ? barrier
                        : std::ranges::find(collectives, call.collective) - collectives.begin());
    node.add("stream", AttributeField::int64, operation.stream);
    const int members = static_cast<int>(memberships_.at(call.group).ranks->size());
    add_call(node, operation, is_sized_by_piece(call.collective) ? members : 1);
    append(node.bytes());
  }

  const Program& program_;
  const std::map<int, Membership>& memberships_;
  Warnings& warnings_;
  std::vector<StreamState> streams_;
  std::vector<Ids> ids_;  ///< by operation
  std::string bytes_;
};

}  // namespace
}  // namespace chakra_writer

std::string chakra_prefix_of(std::string name) {
  constexpr std::string_view suffix = ".et";
  if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
  return name;
}

std::string chakra_rank_file(const std::string& prefix, std::int64_t rank) {
  return fmt::format("{}.{}.et", prefix, rank);
}

std::string chakra_groups_file(const std::string& prefix) {
  return prefix + ".groups.json";
}

std::map<std::int64_t, std::string> chakra_files_at(const std::string& prefix) {
  namespace fs = std::filesystem;
  std::map<std::int64_t, std::string> files;
  std::error_code absent;
  for (const auto& entry :
       fs::directory_iterator(fs::absolute(prefix + ".").parent_path(), absent)) {
    const auto rank = to_integer(entry.path().stem().extension().string().erase(0, 1));
    if (!rank || *rank < 0) continue;
    const fs::path path = chakra_rank_file(prefix, *rank);
    if (path.filename() == entry.path().filename()) files[*rank] = path;
  }
  return files;
}

void write_chakra(const Trace& trace, const std::string& prefix, Warnings& warnings) {
  const auto memberships = chakra_writer::memberships_of(trace);
  auto earlier = chakra_files_at(prefix);
  int unrecorded = trace.ranks;
  for (const Program& program : trace.programs) {
    for (const int rank : program.ranks) {
      earlier.erase(rank);
      write_file(chakra_rank_file(prefix, rank),
                 chakra_writer::RankFile(program, memberships[rank], warnings)
                     .write(std::ranges::count(trace.notes, copy_note) > 0));
      --unrecorded;
    }
  }
  // What is left of a larger export would join this one.
  for (const auto& [rank, path] : earlier) std::filesystem::remove(path);
  if (unrecorded > 0) {
    warnings.push_back(
        fmt::format("no file is written for {} that the trace lacks, but ASTRA-sim needs all",
                    counted(unrecorded, "rank")));
  }
}

}  // namespace collsim
