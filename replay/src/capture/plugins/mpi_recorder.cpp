#include "capture/plugins/mpi_recorder.hpp"

#include <algorithm>
#include <atomic>
#include <numeric>

namespace collsim::capture::mpi {
namespace {

std::atomic<Recorder*> active_recorder;
thread_local int scope_depth = 0;

int thread_number() {
  static std::atomic<int> threads;
  thread_local const int own = threads++;
  return own;
}

std::vector<int> world_ranks_of(MPI_Comm communicator, int size) {
  MPI_Group own{};
  MPI_Group world{};
  COLLSIM_REAL(MPI_Comm_group)(communicator, &own);
  COLLSIM_REAL(MPI_Comm_group)(MPI_COMM_WORLD, &world);
  std::vector<int> places(size);
  std::vector<int> ranks(size);
  std::iota(places.begin(), places.end(), 0);
  COLLSIM_REAL(MPI_Group_translate_ranks)(own, size, places.data(), world, ranks.data());
  COLLSIM_REAL(MPI_Group_free)(&own);
  COLLSIM_REAL(MPI_Group_free)(&world);
  return ranks;
}

/// As in "0-6:2,9".
std::string as_ranges(const std::vector<int>& ranks) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    const int step = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 0;
    while (step > 0 && last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) ++last;
    text += (first > 0 ? "," : "") + std::to_string(ranks[first]);
    if (last > first) text += "-" + std::to_string(ranks[last]) + ":" + std::to_string(step);
  }
  return text;
}

}  // namespace

Payload payload_of(std::int64_t count, MPI_Datatype type) {
  // It is for the call itself to refuse a bad type or count.
  if (count < 0 || type == MPI_DATATYPE_NULL) return {0};
  MPI_Count size = 0;
  COLLSIM_REAL(MPI_Type_size_x)(type, &size);
  const std::int64_t bytes = count * size;
  if (size == 4) return {bytes, type == MPI_FLOAT || type == MPI_REAL ? "float" : "int32"};
  if (size != 8) return {bytes};
  return {bytes, type == MPI_DOUBLE || type == MPI_DOUBLE_PRECISION ? "double" : "int64"};
}

Scope::Scope() : recorder_(scope_depth++ == 0 ? active_recorder.load() : nullptr) {}

Scope::~Scope() {
  --scope_depth;
}

Recorder::Recorder(int rank, int ranks) : log_("mpi", rank, ranks), world_size_(ranks) {
  const auto copy_nothing = [](MPI_Comm, int, void*, void*, void*, int* is_copied) {
    *is_copied = 0;
    return MPI_SUCCESS;
  };
  const auto free_group = [](MPI_Comm, int, void* group, void*) {
    delete static_cast<Group*>(group);
    return MPI_SUCCESS;
  };
  COLLSIM_REAL(MPI_Comm_create_keyval)(copy_nothing, free_group, &attribute_, nullptr);
}

void Recorder::start() {
  if (!Log::is_wanted() || active_recorder != nullptr) return;
  if (!is_library_compatible()) {
    complain(
        "this job's MPI is not the one that collsim was built with, and is not recorded. "
        "Build collsim with this job's mpicc on the PATH");
    return;
  }
  int rank = 0;
  int ranks = 0;
  COLLSIM_REAL(MPI_Comm_rank)(MPI_COMM_WORLD, &rank);
  COLLSIM_REAL(MPI_Comm_size)(MPI_COMM_WORLD, &ranks);
  active_recorder = new Recorder(rank, ranks);
  active_recorder.load()->group_of(MPI_COMM_WORLD);
}

void Recorder::finish() {
  Recorder* recorder = active_recorder.exchange(nullptr);
  if (recorder == nullptr) return;
  recorder->log_.close();
  delete recorder;
}

Group Recorder::group_of(MPI_Comm communicator) {
  Group* known = nullptr;
  int is_known = 0;
  COLLSIM_REAL(MPI_Comm_get_attr)(communicator, attribute_, static_cast<void*>(&known), &is_known);
  if (is_known != 0) return *known;
  const std::scoped_lock lock(mutex_);
  // Another thread may have been first.
  COLLSIM_REAL(MPI_Comm_get_attr)(communicator, attribute_, static_cast<void*>(&known), &is_known);
  if (is_known != 0) return *known;
  const Group group = describe(communicator);
  COLLSIM_REAL(MPI_Comm_set_attr)(communicator, attribute_, new Group(group));
  return group;
}

Group Recorder::describe(MPI_Comm communicator) {
  int joins_two = 0;
  COLLSIM_REAL(MPI_Comm_test_inter)(communicator, &joins_two);
  if (joins_two != 0) return {};
  Group group;
  COLLSIM_REAL(MPI_Comm_size)(communicator, &group.size);
  COLLSIM_REAL(MPI_Comm_rank)(communicator, &group.place);
  const std::vector<int> ranks = world_ranks_of(communicator, group.size);
  if (std::ranges::count(ranks, MPI_UNDEFINED) > 0) return {};
  const std::string members = as_ranges(ranks);
  const bool is_world = group.size == world_size_ && std::ranges::is_sorted(ranks);
  std::string name = is_world ? "all" : "size" + std::to_string(group.size);
  if (const int copy = ++copies_[members]; copy > 1) name += "-copy" + std::to_string(copy);
  group.number = groups_++;
  // The members of the world go without saying, which keeps a large job's logs linear in it.
  if (is_world) {
    log_.write("group", group.number, name, group.size, group.place, -1);
  } else {
    log_.write("group", group.number, name, group.size, group.place, -1, members);
  }
  return group;
}

std::optional<Posted> Recorder::post(const Group& group, const Call& call) {
  if (group.number < 0) {
    skip("intercommunicators");
    return std::nullopt;
  }
  const bool is_receive = call.verb == "recv";
  if (call.peer == MPI_PROC_NULL) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const Posted posted{calls_++, now(), is_receive};
  log_.write("call", posted.number, posted.time, thread_number(), group.number, call.verb,
             call.payload.bytes, call.payload.type, std::max(call.peer, -1), std::max(call.tag, -1),
             call.splits);
  return posted;
}

void Recorder::drop(const Posted& call) {
  const std::scoped_lock lock(mutex_);
  log_.write("drop", call.number);
}

void Recorder::end(Nanoseconds begin, std::span<const Ended> calls) {
  const Nanoseconds time = now();
  const std::scoped_lock lock(mutex_);
  numbers_.clear();
  for (const auto& [call, status] : calls) {
    if (call.is_receive) {
      int is_cancelled = 0;
      COLLSIM_REAL(MPI_Test_cancelled)(status, &is_cancelled);
      if (is_cancelled != 0) {
        log_.write("drop", call.number);
        continue;
      }
      MPI_Count bytes = 0;
      COLLSIM_REAL(MPI_Get_elements_x)(status, MPI_BYTE, &bytes);
      log_.write("got", call.number, status->MPI_SOURCE, status->MPI_TAG, bytes);
    }
    numbers_.push_back(call.number);
  }
  log_.write("wait", thread_number(), begin, time, numbers_);
}

void Recorder::skip(std::string_view function) {
  const std::scoped_lock lock(mutex_);
  log_.write("skip", function);
}

void Recorder::hold(MPI_Request request, const Posted& call) {
  const std::scoped_lock lock(mutex_);
  held_.emplace(request, call);
}

std::optional<Posted> Recorder::release(MPI_Request request) {
  const std::scoped_lock lock(mutex_);
  // The oldest, since another thread may have been given the handle again already.
  const auto oldest = held_.lower_bound(request);
  if (oldest == held_.end() || oldest->first != request) return std::nullopt;
  return held_.extract(oldest).mapped();
}

void Recorder::prepare(MPI_Request request, const Group& group, const Call& call) {
  const std::scoped_lock lock(mutex_);
  prepared_[request] = {group, call};
}

void Recorder::restart(MPI_Request before, MPI_Request request) {
  std::unique_lock lock(mutex_);
  auto node = prepared_.extract(before);
  if (!node) return;
  node.key() = request;
  const auto& [group, call] = prepared_.insert(std::move(node)).position->second;
  lock.unlock();
  if (const auto posted = post(group, call)) hold(request, *posted);
}

void Recorder::forget(MPI_Request request) {
  release(request);
  const std::scoped_lock lock(mutex_);
  prepared_.erase(request);
}

void Recorder::match(MPI_Message message, const Group& group) {
  if (message == MPI_MESSAGE_NO_PROC) return;
  const std::scoped_lock lock(mutex_);
  matched_[message] = group;
}

std::optional<Group> Recorder::take(MPI_Message message) {
  const std::scoped_lock lock(mutex_);
  const auto node = matched_.extract(message);
  return node ? std::optional(node.mapped()) : std::nullopt;
}

}  // namespace collsim::capture::mpi
