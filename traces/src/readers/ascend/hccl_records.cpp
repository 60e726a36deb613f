// With n members, a rank's links carry n - 1 shares in an all-gather or reduce-scatter, whatever
// the algorithm, and twice that in an all-reduce. A share is the size over n.

#include "readers/ascend/hccl_records.hpp"

#include <algorithm>
#include <cmath>

#include <re2/re2.h>

#include "collsim/core/numerals.hpp"
#include "collsim/core/text.hpp"
#include "readers/rank_writer.hpp"

namespace collsim::traces::ascend_reader {
namespace {

/// Up to here, an all-reduce goes through the first rank alone.
constexpr Bytes small_all_reduce = 256 * KiB;

/// A record, with what its name says.
struct NamedRecord : HcclRecord {
  std::string type;  ///< folded, such as allgather
  std::optional<std::int64_t> sequence;
  /// Profilers of 2023 end a name with the sequence number. They miss the transfers that reduce
  /// within a server.
  bool is_early = false;

  Bytes on_links() const { return in_server.bytes + remote.bytes; }
  /// Without the 8 bytes that later versions copy as a flag.
  Bytes copied() const { return std::max<Bytes>(copies->bytes - (is_early ? 0 : 8), 0); }
};

NamedRecord named(HcclRecord record) {
  static const RE2 parts(R"((?i:hcom_?)?([A-Za-z]+)_+\d+_(\d{1,15})(_\d+)?)");
  NamedRecord result{std::move(record)};
  std::int64_t sequence = 0;
  std::string ending;
  if (RE2::FullMatch(result.name, parts, &result.type, &sequence, &ending)) {
    result.sequence = sequence;
    result.is_early = ending.empty();
  } else {
    result.type = result.name;
  }
  result.type = folded(result.type);
  if (result.type.starts_with("alltoall")) result.type = "alltoall";
  return result;
}

/// What all of a communicator's records show together.
struct Membership {
  RecordedGroup group;
  Links links;
  bool ever_waits = false;
  /// If one batch's sends are unknown, the others could not be matched to their receives either.
  bool has_unknown_transfers = false;
};

void merge(Links& into, const Links& links) {
  into.place = std::max(into.place, links.place);
  into.in_server.insert(links.in_server.begin(), links.in_server.end());
  into.remote.insert(links.remote.begin(), links.remote.end());
}

/// The fewest members that explain the links: whole servers, each like this rank's own.
RecordedGroup inferred_group(const std::string& name, const Membership& own) {
  const Links& links = own.links;
  RecordedGroup group{.name = name, .place = links.place};
  if (links.in_server.empty() && links.remote.empty()) {
    return own.ever_waits ? group : RecordedGroup{.name = name, .size = 1, .place = 0};
  }
  int last = links.place;
  for (const auto* peers : {&links.in_server, &links.remote}) {
    if (!peers->empty()) last = std::max(last, *peers->rbegin());
  }
  const int per_server = links.remote.empty() ? 1 : static_cast<int>(links.in_server.size()) + 1;
  group.size = divide_up(last + 1, per_server) * per_server;
  return group;
}

std::optional<Bytes> all_reduce_size(const NamedRecord& record, const Membership& own) {
  const Bytes members = own.group.size;
  const int recorded_passes = record.is_early ? 1 : 2;
  if (record.on_links() == 0) {
    // The first rank copies the buffer in and out, and its peers do the rest.
    return record.copies ? std::optional(record.copied() / 2) : std::nullopt;
  }
  const bool copies_little = !record.copies || record.copied() <= small_all_reduce;
  if (record.remote.bytes == 0 && record.on_links() <= 2 * small_all_reduce && copies_little) {
    return record.on_links() / recorded_passes;
  }
  if (members < 2 || (record.in_server.bytes == 0 && !own.links.in_server.empty())) {
    return std::nullopt;
  }
  const Bytes moved = record.in_server.bytes * 2 / recorded_passes + record.remote.bytes;
  return checked_size(moved / (2 * (members - 1)), members);
}

std::optional<Bytes> size_of_call(Collective collective, const NamedRecord& record,
                                  const Membership& own) {
  const Bytes members = own.group.size;
  if (members == 1) return record.copies ? std::optional(record.copies->bytes) : std::nullopt;
  if (collective == Collective::all_reduce) return all_reduce_size(record, own);
  if (collective == Collective::broadcast) {
    return record.copies ? std::optional(std::max(record.copied(), record.on_links()))
                         : std::nullopt;
  }
  if (members == 0) return std::nullopt;
  if (collective == Collective::reduce_scatter && record.is_early && record.remote.bytes == 0) {
    return record.copies ? std::optional(checked_size(record.copied() / 2, members)) : std::nullopt;
  }
  const bool is_even = collective == Collective::all_gather ||
                       collective == Collective::reduce_scatter ||
                       collective == Collective::alltoall;
  if (!is_even || record.on_links() == 0) return std::nullopt;
  return checked_size(record.on_links() / (members - 1), members);
}

/// The time of one link. That of a small transfer says nothing of its call, which is mostly
/// handshakes.
std::optional<Seconds> link_time(const NamedRecord& record, const Links& links) {
  if (record.on_links() <= 2 * small_all_reduce) return std::nullopt;
  const auto each = [](const Traffic& traffic, const std::set<int>& peers) {
    return traffic.time / std::max<double>(1, static_cast<double>(peers.size()));
  };
  return std::max(each(record.in_server, links.in_server), record.remote.time);
}

std::optional<int> peer_of(const NamedRecord& record, const Membership& own) {
  for (const Links* links : {&record.links, &own.links}) {
    if (links->in_server.size() + links->remote.size() != 1) continue;
    return *(links->remote.empty() ? links->in_server : links->remote).begin();
  }
  if (own.group.size == 2 && own.group.place >= 0) return 1 - own.group.place;
  return std::nullopt;
}

/// A rank copies all that it sends and receives. Within a server the receiver fetches the data, and
/// between servers the sender pushes it. Empty if the record does not say enough.
std::vector<Operation> transfers_of(const NamedRecord& record, const Membership& own) {
  const auto peer = peer_of(record, own);
  const bool is_batch = record.type == "batchsendrecv";
  if (!peer || (!record.copies && (is_batch || record.on_links() == 0))) return {};
  const bool links_send = own.links.remote.contains(*peer);
  const Bytes rest = record.copies ? std::max<Bytes>(record.copied() - record.on_links(), 0) : 0;
  std::vector<Operation> transfers;
  for (const OperationKind kind : {OperationKind::send, OperationKind::receive}) {
    const bool sends = kind == OperationKind::send;
    const bool is_on_links = is_batch ? sends == links_send : record.on_links() > 0;
    const Bytes size = is_on_links ? record.on_links() : rest;
    if (is_batch ? size == 0 : sends != (record.type == "send")) continue;
    if (!transfers.empty()) transfers.back().communication.joins_next = true;
    transfers.push_back({.kind = kind, .communication = {.size = size, .peer = *peer}});
    if (is_on_links) transfers.back().communication.transit = link_time(record, {});
  }
  return transfers;
}

bool is_transfer(const NamedRecord& record) {
  return record.type == "send" || record.type == "receive" || record.type == "batchsendrecv";
}

class Converter {
 public:
  Converter(const std::string& path, HcclProfile profile) : writer_(path) {
    for (HcclRecord& record : profile.records) records_.push_back(named(std::move(record)));
    std::ranges::stable_sort(records_, {}, &HcclRecord::start_us);
    for (const auto& [group, links] : profile.links) merge(members_[group].links, links);
    for (const NamedRecord& record : records_) {
      Membership& own = members_[record.group];
      merge(own.links, record.links);
      const Seconds alone = 1.1 * record.copies.value_or(Traffic{}).time + microseconds(8);
      own.ever_waits = own.ever_waits || record.elapsed > alone || record.on_links() > 0;
    }
    recording_.world_size = profile.world_size;
    writer_.rank().rank = profile.rank;
    for (auto& [name, own] : members_) {
      const auto listed = profile.groups.find(name);
      own.group = listed == profile.groups.end() ? inferred_group(name, own) : listed->second;
    }
    if (profile.groups.empty()) place_in_world();
    for (const NamedRecord& record : records_) {
      Membership& own = members_[record.group];
      if (is_transfer(record) && transfers_of(record, own).empty()) {
        own.has_unknown_transfers = true;
      }
    }
  }

  Recording convert() {
    recording_.library = "hccl";
    recording_.has_inferred_sizes = true;
    const double origin_us = records_.front().start_us;
    writer_.rank().program.start = microseconds(origin_us);
    for (const NamedRecord& record : records_) {
      try {
        add(record, checked_time(record.start_us - origin_us, microsecond));
      } catch (const InputError& error) {
        throw InputError("{}: {}", quote(record.name), error.what());
      }
    }
    recording_.ranks.push_back(std::move(writer_.rank()));
    return std::move(recording_);
  }

 private:
  /// Without metadata, the largest communicator stands for all ranks.
  void place_in_world() {
    const RecordedGroup* world = &members_.begin()->second.group;
    for (const auto& [name, own] : members_) {
      if (own.group.size > world->size) world = &own.group;
    }
    int& rank = writer_.rank().rank;
    if (rank < 0 && world->size > 1) rank = world->place;
    recording_.notes["communicators whose members are inferred from their traffic"] =
        std::ssize(members_);
    for (auto& [name, own] : members_) {
      RecordedGroup& group = own.group;
      if (group.size == 1 && rank >= 0) group.ranks = {rank};
      // One rank of each server, which consecutive ranks would not be.
      if (own.links.remote.empty() || !own.links.in_server.empty()) continue;
      const int stride = world->size / group.size;
      if (rank < 0 || stride < 2 || rank / stride != group.place) continue;
      for (int i = 0; i < group.size; ++i) group.ranks.push_back(rank % stride + i * stride);
    }
  }

  std::vector<Operation> operations_of(const NamedRecord& record, const Membership& own) {
    if (is_transfer(record)) {
      // The other end may know its sends and receives where this one does not.
      recording_.is_unfinished = true;
      if (!own.has_unknown_transfers) return transfers_of(record, own);
      ++recording_.notes
            ["sends and receives that the matrix does not explain, kept at their recorded time"];
      return {};
    }
    auto operation = operation_named(record.type);
    if (!operation || is_pairwise(*operation)) {
      ++recording_
            .notes[fmt::format("calls of {}, kept at their recorded time", quote(record.type))];
      return {};
    }
    Communication& call = operation->communication;
    if (operation->kind == OperationKind::barrier) return {*operation};
    call.size = size_of_call(call.collective, record, own);
    if (!record.is_early || !reduces(call.collective) || own.links.in_server.empty()) {
      call.transit = link_time(record, own.links);
    }
    return {*operation};
  }

  void add(const NamedRecord& record, Seconds start) {
    const Membership& own = members_.at(record.group);
    std::vector<Operation> operations = operations_of(record, own);
    const int stream = writer_.stream("group " + record.group);
    for (Operation& operation : operations) {
      recording_.records[record_name(operation)].add(operation.communication.size, record.elapsed);
      operation.communication.group = writer_.group(own.group);
    }
    if (operations.empty()) operations.emplace_back();
    for (Operation& operation : operations) {
      operation.name = record.name;
      operation.stream = stream;
    }
    const bool is_collective = operations.front().kind == OperationKind::collective;
    writer_.add_timed(operations, start, start + record.elapsed);
    if (!is_collective || !record.sequence) return;
    const int added = static_cast<int>(writer_.rank().program.operations.size()) - 1;
    writer_.rank().sequences[added] = *record.sequence;
  }

  std::vector<NamedRecord> records_;
  std::map<std::string, Membership> members_;
  RankWriter writer_;
  Recording recording_;
};

}  // namespace

void Links::add(std::string_view pair, std::string_view transport) {
  const auto ends = split(pair, "- ");
  if (ends.size() != 2) {
    throw InputError("{} is not a link. Write two ranks, as in 0-1", quote(pair));
  }
  place = parse_count(ends[0], "a link's rank", 0, most_trace_ranks - 1);
  const int peer = parse_count(ends[1], "a link's rank", 0, most_trace_ranks - 1);
  if (peer != place) (folded(transport) == "rdma" ? remote : in_server).insert(peer);
}

void HcclRecord::add(std::string_view transport, double megabytes, double milliseconds) {
  const std::string kind = folded(transport);
  // SDMA is the sum of HCCS, PCIE and SIO.
  if (kind == "sdma" || kind == "local") return;
  Traffic& traffic = kind == "rdma" ? remote : in_server;
  traffic.bytes = checked_size(traffic.bytes + bytes_in_megabytes(megabytes));
  traffic.time += checked_time(milliseconds, millisecond);
}

Bytes bytes_in_megabytes(double megabytes) {
  if (megabytes >= 0 && megabytes * 1e6 <= largest_size) return std::llround(megabytes * 1e6);
  throw InputError("{} MB is not between 0 and {}. Correct it", megabytes,
                   format_size(largest_size));
}

Recording recording_of(const std::string& path, HcclProfile profile) {
  return located({path}, [&] {
    if (profile.records.empty()) {
      throw InputError("lists no call. Profile at level 1 or higher, in a step that communicates");
    }
    return Converter(path, std::move(profile)).convert();
  });
}

}  // namespace collsim::traces::ascend_reader
