// The real MPI, with faults put into its all-reduce through the profiling interface.

#include <csignal>

#include <mpi.h>
#include <unistd.h>

#include "fault.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): MPI's name
int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string fault = collsim::doubles::fault_at(
      "kill-collsim stop-collsim kill stop error hang corrupt", rank, count);
  if (fault == "kill") std::raise(SIGKILL);
  if (fault == "stop") std::raise(SIGSTOP);
  if (fault == "kill-collsim") kill(getppid(), SIGKILL);
  if (fault == "stop-collsim") kill(getppid(), SIGSTOP);
  if (fault == "error") return MPI_ERR_INTERN;
  while (fault == "hang" || fault.ends_with("-collsim")) pause();
  const int code = PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
  if (fault == "corrupt") static_cast<char*>(recvbuf)[count] ^= 1;
  return code;
}
