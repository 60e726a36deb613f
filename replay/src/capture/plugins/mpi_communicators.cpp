// The start and end of MPI, and the calls that create communicators.

#include "capture/plugins/mpi_recorder.hpp"

namespace collsim::capture::mpi {
namespace {

template <typename Run>
int initialise(Run run) {
  const Scope scope;
  const int result = run();
  if (result == MPI_SUCCESS) Recorder::start();
  return result;
}

template <typename Run>
int create(const MPI_Comm* made, Run run) {
  const Scope scope;
  const int result = run();
  if (scope && result == MPI_SUCCESS && *made != MPI_COMM_NULL) scope->group_of(*made);
  return result;
}

}  // namespace
}  // namespace collsim::capture::mpi

using namespace collsim::capture::mpi;

COLLSIM_WRAP(MPI_Init, int* count, char*** arguments) {
  return initialise([&] { return COLLSIM_REAL(MPI_Init)(count, arguments); });
}

COLLSIM_WRAP(MPI_Init_thread, int* count, char*** arguments, int required, int* provided) {
  return initialise(
      [&] { return COLLSIM_REAL(MPI_Init_thread)(count, arguments, required, provided); });
}

COLLSIM_WRAP(MPI_Finalize, void) {
  Recorder::finish();
  return COLLSIM_REAL(MPI_Finalize)();
}

COLLSIM_WRAP(MPI_Comm_dup, MPI_Comm old, MPI_Comm* made) {
  return create(made, [&] { return COLLSIM_REAL(MPI_Comm_dup)(old, made); });
}

COLLSIM_WRAP(MPI_Comm_dup_with_info, MPI_Comm old, MPI_Info info, MPI_Comm* made) {
  return create(made, [&] { return COLLSIM_REAL(MPI_Comm_dup_with_info)(old, info, made); });
}

COLLSIM_WRAP(MPI_Comm_split, MPI_Comm old, int colour, int key, MPI_Comm* made) {
  return create(made, [&] { return COLLSIM_REAL(MPI_Comm_split)(old, colour, key, made); });
}

COLLSIM_WRAP(MPI_Comm_split_type, MPI_Comm old, int type, int key, MPI_Info info, MPI_Comm* made) {
  return create(made,
                [&] { return COLLSIM_REAL(MPI_Comm_split_type)(old, type, key, info, made); });
}

COLLSIM_WRAP(MPI_Comm_create, MPI_Comm old, MPI_Group group, MPI_Comm* made) {
  return create(made, [&] { return COLLSIM_REAL(MPI_Comm_create)(old, group, made); });
}

COLLSIM_WRAP(MPI_Comm_create_group, MPI_Comm old, MPI_Group group, int tag, MPI_Comm* made) {
  return create(made, [&] { return COLLSIM_REAL(MPI_Comm_create_group)(old, group, tag, made); });
}

COLLSIM_WRAP(MPI_Intercomm_merge, MPI_Comm old, int is_high, MPI_Comm* made) {
  return create(made, [&] { return COLLSIM_REAL(MPI_Intercomm_merge)(old, is_high, made); });
}

COLLSIM_WRAP(MPI_Cart_create, MPI_Comm old, int axes, const int* lengths, const int* wraps,
             int reorders, MPI_Comm* made) {
  return create(made, [&] {
    return COLLSIM_REAL(MPI_Cart_create)(old, axes, lengths, wraps, reorders, made);
  });
}

COLLSIM_WRAP(MPI_Cart_sub, MPI_Comm old, const int* kept, MPI_Comm* made) {
  return create(made, [&] { return COLLSIM_REAL(MPI_Cart_sub)(old, kept, made); });
}

COLLSIM_WRAP(MPI_Graph_create, MPI_Comm old, int nodes, const int* index, const int* edges,
             int reorders, MPI_Comm* made) {
  return create(made, [&] {
    return COLLSIM_REAL(MPI_Graph_create)(old, nodes, index, edges, reorders, made);
  });
}

COLLSIM_WRAP(MPI_Dist_graph_create, MPI_Comm old, int count, const int* sources, const int* degrees,
             const int* targets, const int* weights, MPI_Info info, int reorders, MPI_Comm* made) {
  return create(made, [&] {
    return COLLSIM_REAL(MPI_Dist_graph_create)(old, count, sources, degrees, targets, weights, info,
                                               reorders, made);
  });
}

COLLSIM_WRAP(MPI_Dist_graph_create_adjacent, MPI_Comm old, int inward, const int* sources,
             const int* source_weights, int outward, const int* targets, const int* target_weights,
             MPI_Info info, int reorders, MPI_Comm* made) {
  return create(made, [&] {
    return COLLSIM_REAL(MPI_Dist_graph_create_adjacent)(old, inward, sources, source_weights,
                                                        outward, targets, target_weights, info,
                                                        reorders, made);
  });
}
