// NCCL's debug log: every call in the order of issue, without times.

#include <algorithm>
#include <set>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "readers/formats.hpp"
#include "readers/nccl/nccl_log_records.hpp"
#include "readers/rank_writer.hpp"

namespace collsim::traces {
namespace nccl_log_reader {
namespace {

using Gpu = std::pair<int, int>;  ///< a process and its device

/// A stream's latest sends and receives that were issued together.
struct Batch {
  int first = -1;
  int last = -1;
  std::uint64_t launch = 0;
};

bool go_the_same_way(const Operation& a, const Operation& b) {
  return a.kind == b.kind && a.communication.group == b.communication.group &&
         a.communication.peer == b.communication.peer;
}

class Assembler {
 public:
  Assembler(std::string path, LogRecords log) : path_(std::move(path)), log_(std::move(log)) {
    recording_.notes = log_.notes;
    // A log ends wherever its job was stopped, and each rank at another call.
    recording_.is_unfinished = true;
    if (!log_.version.empty()) recording_.library = "nccl@" + log_.version;
    find_ranks();
    name_groups();
  }

  Recording assemble() {
    for (const LoggedCall& call : log_.calls.empty() ? log_.tunings : log_.calls) {
      located({path_, call.line}, [&] { add(call); });
    }
    for (RankWriter& writer : writers_) recording_.ranks.push_back(std::move(writer.rank()));
    return std::move(recording_);
  }

 private:
  /// A GPU's rank is its place in the first of the largest communicators.
  void find_ranks() {
    for (const auto& communicator : log_.communicators) {
      widest_ = std::max(widest_, communicator.size);
    }
    for (const auto& [gpu, rank] : log_.banner_ranks) widest_ = std::max(widest_, rank + 1);
    for (const LoggedCommunicator& communicator : log_.communicators) {
      if (communicator.size == widest_ && communicator.place >= 0) {
        ranks_.try_emplace({communicator.process, communicator.device}, communicator.place);
      }
    }
    ranks_.merge(log_.banner_ranks);
  }

  int rank_of(Gpu gpu) const {
    const auto found = ranks_.find(gpu);
    return found == ranks_.end() ? -1 : found->second;
  }

  /// Without an id, communicators of one size are told apart by their order on a GPU.
  void name_groups() {
    std::set<std::string> full_ids;
    for (const LoggedCommunicator& own : log_.communicators) {
      if (own.size == widest_ && !own.id.empty()) full_ids.insert(own.id);
    }
    std::map<std::pair<Gpu, int>, int> earlier;
    for (const LoggedCommunicator& own : log_.communicators) {
      const Gpu gpu{own.process, own.device};
      const int ordinal = earlier[{gpu, own.size}]++;
      RecordedGroup group{.name = own.id, .size = own.size, .place = own.place};
      const int rank = rank_of(gpu);
      if (own.size == widest_ && group.place < 0) group.place = rank;
      if (own.place < 0 && rank < 0) {
        ++recording_.notes
              ["communicators without an INIT line, taken to be on the GPU of their first call"];
      }
      if (own.id.empty() && own.size == widest_) {
        const bool is_the_one = full_ids.size() == 1 && ordinal == 0;
        group.name = is_the_one ? *full_ids.begin() : fmt::format("all ranks #{}", ordinal);
      } else if (own.id.empty()) {
        ++recording_.notes["communicators without an id, whose members are assumed"];
        group = assumed_group(own, rank, groups_.size());
        group.name += fmt::format(" #{}", ordinal);
      }
      groups_.push_back(std::move(group));
    }
  }

  /// Consecutive ranks, or else evenly spaced ones, whichever gives the rank its place.
  RecordedGroup assumed_group(const LoggedCommunicator& own, int rank, std::size_t index) const {
    for (const int stride : {1, widest_ / own.size}) {
      const int place = rank / stride % own.size;
      const int first = rank - place * stride;
      if (rank < 0 || (own.place >= 0 && own.place != place) ||
          first + (own.size - 1) * stride >= widest_) {
        continue;
      }
      RecordedGroup group{
          fmt::format("{} ranks from {} by {}", own.size, first, stride), {}, own.size, place};
      for (int i = 0; i < own.size; ++i) group.ranks.push_back(first + i * stride);
      return group;
    }
    return {fmt::format("{} communicator {}", path_, index), {}, own.size, own.place};
  }

  /// Runs that follow each other in one file continue the same ranks.
  RankWriter& writer_of(Gpu gpu) {
    const int rank = rank_of(gpu);
    const Process& process = log_.processes[gpu.first];
    const auto [found, is_new] = writer_index_.try_emplace(
        {process.host, gpu.second, rank, rank >= 0 ? 0 : process.pid}, writers_.size());
    if (is_new) {
      RecordedRank& recorded = writers_.emplace_back(path_).rank();
      recorded.host = process.host;
      // The largest communicator need not hold all ranks. With ids, the other files will show that.
      if (std::ranges::count(log_.communicators, "", &LoggedCommunicator::id) > 0) {
        recorded.rank = rank;
      }
    }
    return writers_[found->second];
  }

  int stream_of(RankWriter& writer, Gpu gpu, const std::string& address) {
    auto& streams = streams_[gpu];
    return writer.stream(
        fmt::format("stream {}", streams.try_emplace(address, streams.size()).first->second));
  }

  void add(const LoggedCall& call) {
    Operation operation = call.operation;
    Communication& communication = operation.communication;
    recording_.records[record_name(operation)].add(communication.size, std::nullopt);
    const bool is_tuning = call.communicator < 0;
    const Gpu gpu{call.process,
                  is_tuning ? call.device : log_.communicators[call.communicator].device};
    const RecordedGroup group = is_tuning ? RecordedGroup{.size = widest_, .place = rank_of(gpu)}
                                          : groups_[call.communicator];
    if (is_tuning) {
      ++recording_.notes["calls known from tuning lines alone, taken to be of floats on all ranks"];
      if (!operation.name.empty()) {
        ++recording_.notes["tuning lines without a name, taken as all-reduces"];
      }
    }
    if (is_pairwise(operation) && communication.peer == group.place) {
      ++recording_.notes["sends and receives within one rank, left out"];
      return;
    }
    RankWriter& writer = writer_of(gpu);
    communication.group = writer.group(group);
    if (call.is_sized_by_piece && group.size > 0) {
      communication.size = checked_size(*communication.size, group.size);
    }
    // With records lost, what seems to be one batch may be parts of several.
    operation.stream =
        log_.is_torn && is_pairwise(operation)
            ? writer.peer_stream(operation)
            : stream_of(writer, gpu, is_tuning ? "" : log_.communicators[call.communicator].stream);
    const int added = writer.add(std::move(operation));
    if (call.is_sized_by_piece && group.size == 0) writer.rank().sized_by_piece.push_back(added);
    if (!log_.is_torn) join_batch(writer.rank().program.operations, gpu, call.launch);
  }

  /// The log does not show ncclGroupStart. Sends and receives in a row are one batch until opCount
  /// changes, or they come round to their first peer again.
  void join_batch(std::vector<Operation>& operations, Gpu gpu, std::uint64_t launch) {
    const Operation& added = operations.back();
    const int index = static_cast<int>(operations.size()) - 1;
    Batch& batch = batches_[{gpu, added.stream}];
    if (!is_pairwise(added)) {
      batch = {};
    } else if (batch.first < 0 || batch.launch != launch ||
               (go_the_same_way(added, operations[batch.first]) &&
                !go_the_same_way(added, operations[batch.last]))) {
      batch = {index, index, launch};
    } else {
      operations[std::exchange(batch.last, index)].communication.joins_next = true;
    }
  }

  std::string path_;
  LogRecords log_;
  Recording recording_;
  int widest_ = 0;  ///< the size of the largest communicator
  std::map<Gpu, int> ranks_;
  std::vector<RecordedGroup> groups_;  ///< by communicator
  std::vector<RankWriter> writers_;
  /// By host, device and rank, and by pid if the rank is unknown.
  std::map<std::tuple<std::string, int, int, int>, std::size_t> writer_index_;
  std::map<Gpu, std::map<std::string, std::size_t>> streams_;
  std::map<std::pair<Gpu, int>, Batch> batches_;
};

bool recognises(const TraceFile& file) {
  static const RE2 call(R"( NCCL INFO (?:\w+: opCount |(?:\w+(?: \[[\w ]+\])?: )?\d+ Bytes -> ))");
  return contains(file.head(), " NCCL INFO ") && RE2::PartialMatch(file.head(), call);
}

Recording read(TraceFile& file) {
  LogRecords log = scan_log(file.path, text_of(file));
  if (log.calls.empty() && log.tunings.empty()) {
    throw InputError(
        "{}: holds no complete record of a call. Run the job with NCCL_DEBUG=INFO and "
        "NCCL_DEBUG_SUBSYS=INIT,COLL",
        file.path);
  }
  return Assembler(file.path, std::move(log)).assemble();
}

}  // namespace
}  // namespace nccl_log_reader

const Format nccl_log{"nccl-log", nccl_log_reader::recognises, nccl_log_reader::read};

}  // namespace collsim::traces
