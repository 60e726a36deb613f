// Collectives, in nccl-tests' sizes. A size is read only from the arguments that the standard makes
// significant on this rank: others may hold anything.

#include <numeric>

#include "capture/plugins/mpi_recorder.hpp"

namespace collsim::capture::mpi {
namespace {

auto whole(std::string_view verb, int count, MPI_Datatype type, int root = 0) {
  return [=](const Group&) { return Call{verb, payload_of(count, type), root}; };
}

auto pieces(std::string_view verb, int count, MPI_Datatype type, int root = 0) {
  return [=](const Group& group) {
    return Call{verb, payload_of(std::int64_t{count} * group.size, type), root};
  };
}

auto uneven_pieces(std::string_view verb, const int* counts, MPI_Datatype type, int root = 0) {
  return [=](const Group& group) {
    return Call{
        verb, payload_of(std::accumulate(counts, counts + group.size, std::int64_t{}), type), root};
  };
}

/// The root describes every piece, and the others their own.
auto rooted(std::string_view verb, int root, int root_count, MPI_Datatype root_type, int count,
            MPI_Datatype type) {
  return [=](const Group& group) {
    return (group.place == root ? pieces(verb, root_count, root_type, root)
                                : pieces(verb, count, type, root))(group);
  };
}

auto uneven_rooted(std::string_view verb, int root, const int* counts, MPI_Datatype type) {
  return [=](const Group& group) {
    return group.place == root ? uneven_pieces(verb, counts, type, root)(group)
                               : Call{verb, {}, root};
  };
}

template <typename TypeAt>
auto uneven_alltoall(const int* counts, TypeAt type_at) {
  return [=](const Group& group) {
    Call call{"alltoall", {0}};
    for (int place = 0; place < group.size; ++place) {
      const Payload piece = payload_of(counts[place], type_at(place));
      call.payload = {call.payload.bytes + piece.bytes,
                      place == 0 || piece.type == call.payload.type ? piece.type : "int8"};
      call.splits.push_back(piece.bytes);
    }
    return call;
  };
}

template <typename Run>
int skipped(std::string_view function, Run run) {
  const Scope scope;
  if (scope) scope->skip(function);
  return run();
}

}  // namespace
}  // namespace collsim::capture::mpi

using namespace collsim::capture::mpi;

#define COLLSIM_LIST(...) __VA_ARGS__

/// Wraps a collective and its nonblocking twin. The parameters end with `comm`.
#define COLLSIM_COLLECTIVE(blocking, nonblocking, parameters, arguments, description)          \
  COLLSIM_WRAP(blocking, COLLSIM_LIST parameters) {                                            \
    return record(comm, nullptr, description,                                                  \
                  [&] { return COLLSIM_REAL(blocking)(COLLSIM_LIST arguments); });             \
  }                                                                                            \
  COLLSIM_WRAP(nonblocking, COLLSIM_LIST parameters, MPI_Request* request) {                   \
    return record(comm, request, description,                                                  \
                  [&] { return COLLSIM_REAL(nonblocking)(COLLSIM_LIST arguments, request); }); \
  }

/// Counts calls that a trace cannot express, so that its reader can say what is missing.
#define COLLSIM_SKIPPED(name, parameters, arguments)                                   \
  COLLSIM_WRAP(name, COLLSIM_LIST parameters) {                                        \
    return skipped(#name, [&] { return COLLSIM_REAL(name)(COLLSIM_LIST arguments); }); \
  }

// clang-format off
COLLSIM_COLLECTIVE(MPI_Barrier, MPI_Ibarrier, (MPI_Comm comm), (comm),
    [](const Group&) { return Call{.verb = "barrier"}; })

COLLSIM_COLLECTIVE(MPI_Allreduce, MPI_Iallreduce,
    (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
    (in, out, count, type, op, comm),
    whole("all_reduce", count, type))

COLLSIM_COLLECTIVE(MPI_Reduce, MPI_Ireduce,
    (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm),
    (in, out, count, type, op, root, comm),
    whole("reduce", count, type, root))

COLLSIM_COLLECTIVE(MPI_Bcast, MPI_Ibcast,
    (void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm),
    (buffer, count, type, root, comm),
    whole("broadcast", count, type, root))

COLLSIM_COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
    (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
    (in, out, count, type, op, comm),
    pieces("reduce_scatter", count, type))

COLLSIM_COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter,
    (const void* in, void* out, const int* counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
    (in, out, counts, type, op, comm),
    uneven_pieces("reduce_scatter", counts, type))

COLLSIM_COLLECTIVE(MPI_Allgather, MPI_Iallgather,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
     MPI_Comm comm),
    (in, in_count, in_type, out, count, type, comm),
    pieces("all_gather", count, type))

COLLSIM_COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, const int* counts,
     const int* offsets, MPI_Datatype type, MPI_Comm comm),
    (in, in_count, in_type, out, counts, offsets, type, comm),
    uneven_pieces("all_gather", counts, type))

COLLSIM_COLLECTIVE(MPI_Gather, MPI_Igather,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
     int root, MPI_Comm comm),
    (in, in_count, in_type, out, count, type, root, comm),
    rooted("gather", root, count, type, in_count, in_type))

COLLSIM_COLLECTIVE(MPI_Gatherv, MPI_Igatherv,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, const int* counts,
     const int* offsets, MPI_Datatype type, int root, MPI_Comm comm),
    (in, in_count, in_type, out, counts, offsets, type, root, comm),
    uneven_rooted("gather", root, counts, type))

COLLSIM_COLLECTIVE(MPI_Scatter, MPI_Iscatter,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
     int root, MPI_Comm comm),
    (in, in_count, in_type, out, count, type, root, comm),
    rooted("scatter", root, in_count, in_type, count, type))

COLLSIM_COLLECTIVE(MPI_Scatterv, MPI_Iscatterv,
    (const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type, void* out,
     int count, MPI_Datatype type, int root, MPI_Comm comm),
    (in, in_counts, in_offsets, in_type, out, count, type, root, comm),
    uneven_rooted("scatter", root, in_counts, in_type))

COLLSIM_COLLECTIVE(MPI_Alltoall, MPI_Ialltoall,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
     MPI_Comm comm),
    (in, in_count, in_type, out, count, type, comm),
    pieces("alltoall", count, type))

COLLSIM_COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv,
    (const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type, void* out,
     const int* counts, const int* offsets, MPI_Datatype type, MPI_Comm comm),
    (in, in_counts, in_offsets, in_type, out, counts, offsets, type, comm),
    uneven_alltoall(in == MPI_IN_PLACE ? counts : in_counts,
                    [&](int) { return in == MPI_IN_PLACE ? type : in_type; }))

COLLSIM_COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw,
    (const void* in, const int* in_counts, const int* in_offsets, const MPI_Datatype* in_types,
     void* out, const int* counts, const int* offsets, const MPI_Datatype* types, MPI_Comm comm),
    (in, in_counts, in_offsets, in_types, out, counts, offsets, types, comm),
    uneven_alltoall(in == MPI_IN_PLACE ? counts : in_counts,
                    [&](int place) { return (in == MPI_IN_PLACE ? types : in_types)[place]; }))

#define COLLSIM_SKIPPED_PAIR(blocking, nonblocking, parameters, arguments) \
  COLLSIM_SKIPPED(blocking, parameters, arguments)                         \
  COLLSIM_SKIPPED(nonblocking, (COLLSIM_LIST parameters, MPI_Request* request), \
                  (COLLSIM_LIST arguments, request))

COLLSIM_SKIPPED_PAIR(MPI_Scan, MPI_Iscan,
    (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
    (in, out, count, type, op, comm))

COLLSIM_SKIPPED_PAIR(MPI_Exscan, MPI_Iexscan,
    (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
    (in, out, count, type, op, comm))

COLLSIM_SKIPPED_PAIR(MPI_Neighbor_allgather, MPI_Ineighbor_allgather,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
     MPI_Comm comm),
    (in, in_count, in_type, out, count, type, comm))

COLLSIM_SKIPPED_PAIR(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, const int* counts,
     const int* offsets, MPI_Datatype type, MPI_Comm comm),
    (in, in_count, in_type, out, counts, offsets, type, comm))

COLLSIM_SKIPPED_PAIR(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall,
    (const void* in, int in_count, MPI_Datatype in_type, void* out, int count, MPI_Datatype type,
     MPI_Comm comm),
    (in, in_count, in_type, out, count, type, comm))

COLLSIM_SKIPPED_PAIR(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv,
    (const void* in, const int* in_counts, const int* in_offsets, MPI_Datatype in_type, void* out,
     const int* counts, const int* offsets, MPI_Datatype type, MPI_Comm comm),
    (in, in_counts, in_offsets, in_type, out, counts, offsets, type, comm))

COLLSIM_SKIPPED_PAIR(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw,
    (const void* in, const int* in_counts, const MPI_Aint* in_offsets, const MPI_Datatype* in_types,
     void* out, const int* counts, const MPI_Aint* offsets, const MPI_Datatype* types,
     MPI_Comm comm),
    (in, in_counts, in_offsets, in_types, out, counts, offsets, types, comm))

COLLSIM_SKIPPED(MPI_Put,
    (const void* in, int count, MPI_Datatype type, int peer, MPI_Aint offset, int peer_count,
     MPI_Datatype peer_type, MPI_Win window),
    (in, count, type, peer, offset, peer_count, peer_type, window))

COLLSIM_SKIPPED(MPI_Get,
    (void* out, int count, MPI_Datatype type, int peer, MPI_Aint offset, int peer_count,
     MPI_Datatype peer_type, MPI_Win window),
    (out, count, type, peer, offset, peer_count, peer_type, window))

COLLSIM_SKIPPED(MPI_Accumulate,
    (const void* in, int count, MPI_Datatype type, int peer, MPI_Aint offset, int peer_count,
     MPI_Datatype peer_type, MPI_Op op, MPI_Win window),
    (in, count, type, peer, offset, peer_count, peer_type, op, window))
// clang-format on
