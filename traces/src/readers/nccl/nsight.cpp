// Nsight Systems' SQLite export. A kernel gives the time, and the NVTX ranges around its launch say
// which calls it ran.

#include <algorithm>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "readers/formats.hpp"
#include "readers/nccl/nsight_tables.hpp"
#include "readers/pytorch/torch_call.hpp"
#include "readers/rank_writer.hpp"

namespace collsim::traces {
namespace nsight_reader {
namespace {

using Gpu = std::pair<std::int64_t, std::int64_t>;  ///< a process and its device

constexpr Seconds nanosecond{1e-9};

/// A call by itself, or all those between ncclGroupStart and ncclGroupEnd.
struct Batch {
  std::int64_t end = 0;
  bool is_all_to_all = false;  ///< as PyTorch's range around it says
  std::vector<const Range*> calls;
  std::vector<const Activity*> kernels;
};

/// By thread and start.
using Batches = std::map<std::pair<std::int64_t, std::int64_t>, Batch>;

std::optional<Operation> operation_of(const Range& range) {
  return contains(range.name, ":") ? std::nullopt : operation_named(range.name.substr(4));
}

Batches batches_of(const std::vector<Range>& ranges) {
  Batches batches;
  Batch* open = nullptr;
  const Range* all_to_all = nullptr;
  int depth = 0;
  std::optional<std::int64_t> thread;
  for (const Range& range : ranges) {
    if (std::exchange(thread, range.thread) != range.thread) {
      depth = 0;
      all_to_all = nullptr;
    }
    if (names_gpu_backend(range.name) && contains(range.name, ":all_to_all")) all_to_all = &range;
    const bool is_call = operation_of(range).has_value();
    if (depth == 0 && (is_call || range.name == "ncclGroupStart")) {
      open = &batches[{range.thread, range.start}];
      open->is_all_to_all = all_to_all != nullptr && range.start < all_to_all->end;
    }
    if (is_call) open->calls.push_back(&range);
    if (range.name == "ncclGroupStart") ++depth;
    const bool closes = depth > 0 && range.name == "ncclGroupEnd";
    if (closes) --depth;
    if (is_call || closes) open->end = range.end;
  }
  return batches;
}

/// Only the collective: a name such as ncclKernel_AllReduce_RING_LL does not give the algorithm.
std::optional<Collective> collective_named_by(const Activity& kernel) {
  static const RE2 nccl_kernel(R"(^nccl(?:Dev|Symk?Dev)?Kernel_([A-Za-z]+))");
  std::string name;
  if (!RE2::PartialMatch(kernel.name, nccl_kernel, &name)) return std::nullopt;
  return collective_names().find(name);
}

class Converter {
 public:
  Converter(std::string path, Tables tables) : path_(std::move(path)), tables_(std::move(tables)) {
    for (const Range& range : tables_.ranges) read_communicator(range);
    Batches batches = batches_of(tables_.ranges);
    for (const Activity& kernel : tables_.activities) {
      if (!kernel.launch_thread) continue;
      auto batch = batches.upper_bound({*kernel.launch_thread, kernel.launch_time});
      if (batch == batches.begin()) continue;
      --batch;
      if (batch->first.first == *kernel.launch_thread && kernel.launch_time <= batch->second.end) {
        batch->second.kernels.push_back(&kernel);
      }
    }
    for (auto& [start, batch] : batches) share_out(batch);
  }

  Recording convert() {
    // Each rank's window opens and closes at a call of its own.
    recording_.is_unfinished = true;
    for (const Activity& activity : tables_.activities) add(activity);
    for (auto& [gpu, writer] : writers_) recording_.ranks.push_back(std::move(writer.rank()));
    return std::move(recording_);
  }

 private:
  void read_communicator(const Range& range) {
    const Payload& payload = range.payload;
    if (!payload.communicator || !payload.ranks || !payload.rank || !payload.device) return;
    if (*payload.rank < 0 || *payload.rank >= *payload.ranks || *payload.ranks > most_trace_ranks) {
      return;
    }
    groups_[{{process_of(range.thread), *payload.device}, *payload.communicator}] = {
        fmt::format("{:#x}", *payload.communicator),
        {},
        static_cast<int>(*payload.ranks),
        static_cast<int>(*payload.rank)};
  }

  /// A thread that drives several GPUs makes the same calls for each in turn.
  void share_out(Batch& batch) {
    std::ranges::stable_sort(batch.kernels, {}, &Activity::device);
    if (batch.kernels.empty() || batch.calls.size() % batch.kernels.size() != 0) return;
    const std::size_t each = batch.calls.size() / batch.kernels.size();
    for (std::size_t i = 0; i < batch.kernels.size(); ++i) {
      const Activity* kernel = batch.kernels[i];
      const auto calls = std::span(batch.calls).subspan(i * each, each);
      work_[kernel] = {.is_all_to_all = batch.is_all_to_all, .calls = {calls.begin(), calls.end()}};
      if (collective_named_by(*kernel) != Collective::sendrecv) continue;
      const auto [only, is_new] =
          only_all_to_all_.try_emplace({kernel->process, kernel->device}, true);
      only->second = only->second && batch.is_all_to_all;
    }
  }

  RecordedGroup group_of(Gpu gpu, const Payload& payload) {
    if (!payload.communicator) return {};
    const auto found = groups_.find({gpu, *payload.communicator});
    if (found != groups_.end()) return found->second;
    return {.name = fmt::format("{:#x}", *payload.communicator)};
  }

  static Operation whole(Collective collective) {
    return {.kind = OperationKind::collective, .communication = {.collective = collective}};
  }

  std::vector<Operation> calls_in(const Batch& batch, Gpu gpu, RankWriter& writer) {
    std::vector<Operation> calls;
    for (const Range* range : batch.calls) {
      Operation operation = *operation_of(*range);
      const Payload& payload = range->payload;
      const RecordedGroup group = group_of(gpu, payload);
      Communication& call = operation.communication;
      if (payload.bytes) call.size = checked_size(*payload.bytes);
      if (batch.is_all_to_all && is_pairwise(operation)) {
        if (calls.empty()) calls.push_back(whole(Collective::alltoall));
        Communication& all = calls.front().communication;
        all.group = writer.group(group);
        if (call.size && operation.kind == OperationKind::send) {
          all.size = checked_size(all.size.value_or(0) + *call.size);
        }
        continue;
      }
      if (is_pairwise(operation) && !payload.peer) return {};
      call.peer =
          parse_count(std::to_string(payload.peer.value_or(0)), "a peer", 0, most_trace_ranks - 1);
      if (is_pairwise(operation) && call.peer == group.place) continue;
      call.group = writer.group(group);
      if (call.size && has_pieces(call.collective)) {
        if (group.size > 0) call.size = checked_size(*call.size, group.size);
        if (group.size == 0) pieces_.push_back(static_cast<int>(calls.size()));
      }
      if (!calls.empty() && is_pairwise(operation) && is_pairwise(calls.back())) {
        calls.back().communication.joins_next = true;
      }
      calls.push_back(std::move(operation));
    }
    return calls;
  }

  /// Empty if it is not known what the kernel did.
  std::vector<Operation> calls_of(const Activity& kernel, RankWriter& writer) {
    const Gpu gpu{kernel.process, kernel.device};
    if (const auto work = work_.find(&kernel); work != work_.end()) {
      return calls_in(work->second, gpu, writer);
    }
    auto collective = collective_named_by(kernel);
    if (collective == Collective::sendrecv) {
      collective = only_all_to_all_[gpu] ? std::optional(Collective::alltoall) : std::nullopt;
    }
    if (!collective) return {};
    ++recording_.notes["NCCL kernels without a call around their launch, known only by name"];
    Operation operation = whole(*collective);
    operation.communication.group = writer.group({});
    return {operation};
  }

  void add(const Activity& activity) {
    const auto [found, is_new] = writers_.try_emplace({activity.process, activity.device}, path_);
    RankWriter& writer = found->second;
    Program& program = writer.rank().program;
    if (is_new) program.start = static_cast<double>(activity.start) * nanosecond;
    const auto after_start = [&](std::int64_t time) {
      return checked_time((static_cast<double>(time) * nanosecond - program.start).count(),
                          Seconds(1));
    };
    const Seconds start = after_start(activity.start);
    const Seconds end = after_start(activity.end);
    checked_time((end - start).count(), Seconds(1));
    std::vector<Operation> operations;
    pieces_.clear();
    if (activity.name.starts_with("nccl")) {
      const auto named = collective_named_by(activity);
      recording_.records[std::string(named ? name_of(*named) : "other")].add(std::nullopt,
                                                                             end - start);
      operations = calls_of(activity, writer);
      if (operations.empty()) {
        pieces_.clear();
        ++recording_.notes["NCCL kernels with unknown calls or peers, kept at their recorded time"];
      } else if (!operations.front().communication.size) {
        ++recording_
              .notes["calls without a size, which nsys export --include-blobs=true would give"];
      }
    }
    if (operations.empty()) operations.emplace_back();
    for (Operation& operation : operations) {
      operation.name = activity.name;
      operation.stream = writer.stream(fmt::format("stream {}", activity.stream));
    }
    writer.add_timed(operations, start, end);
    const auto first = static_cast<int>(program.operations.size() - operations.size());
    for (const int piece : pieces_) writer.rank().sized_by_piece.push_back(first + piece);
  }

  std::string path_;
  Tables tables_;
  Recording recording_;
  std::map<std::pair<Gpu, std::uint64_t>, RecordedGroup> groups_;
  std::map<const Activity*, Batch> work_;
  std::map<Gpu, bool> only_all_to_all_;  ///< whether every known SendRecv kernel ran one
  std::map<Gpu, RankWriter> writers_;
  std::vector<int> pieces_;  ///< which of the current kernel's calls are sized by one piece
};

bool recognises(const TraceFile& file) {
  return file.head().starts_with("SQLite format 3") && contains(file.head(), "StringIds");
}

Recording read(TraceFile& file) {
  return located({file.path}, [&] {
    Tables tables = read_tables(file.bytes);
    if (tables.activities.empty()) {
      throw InputError("holds no CUDA kernel. Capture it with nsys profile -t cuda,nvtx");
    }
    return Converter(file.path, std::move(tables)).convert();
  });
}

}  // namespace
}  // namespace nsight_reader

const Format nsight{"nsys-sqlite", nsight_reader::recognises, nsight_reader::read};

}  // namespace collsim::traces
