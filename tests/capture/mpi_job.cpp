// An MPI program to capture: usage `mpi_job SCENARIO`. It checks what it receives, so a wrapper
// that disturbed a call would show in its exit status.

#include <array>
#include <csignal>
#include <cstdio>
#include <string>
#include <vector>

#include <mpi.h>
#include <unistd.h>

namespace {

int rank = 0;
int ranks = 0;
MPI_Comm world;

void require(bool holds) {
  if (!holds) MPI_Abort(world, 70);
}

void call_collectives() {
  std::vector<float> in(4096, static_cast<float>(rank));
  std::vector<float> out(4096);
  const std::array counts{1, 2, 3, 4};
  const std::array offsets{0, 1, 3, 6};
  MPI_Allreduce(in.data(), out.data(), 1000, MPI_FLOAT, MPI_SUM, world);
  require(out[999] == 6);
  MPI_Bcast(out.data(), 10, MPI_DOUBLE, 1, world);
  MPI_Reduce(in.data(), out.data(), 20, MPI_INT, MPI_MAX, 2, world);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out.data(), 30, MPI_FLOAT, world);
  MPI_Reduce_scatter_block(in.data(), out.data(), 40, MPI_FLOAT, MPI_SUM, world);
  MPI_Alltoall(in.data(), 50, MPI_FLOAT, out.data(), 50, MPI_FLOAT, world);
  // What only the root has to state is nonsense elsewhere.
  MPI_Gather(in.data(), 60, MPI_FLOAT, out.data(), rank == 3 ? 60 : -1,
             rank == 3 ? MPI_FLOAT : MPI_DATATYPE_NULL, 3, world);
  MPI_Scatter(in.data(), rank == 0 ? 70 : -1, rank == 0 ? MPI_FLOAT : MPI_DATATYPE_NULL, out.data(),
              70, MPI_FLOAT, 0, world);
  MPI_Gatherv(in.data(), counts.at(rank), MPI_FLOAT, out.data(),
              rank == 1 ? counts.data() : nullptr, rank == 1 ? offsets.data() : nullptr, MPI_FLOAT,
              1, world);
  const int own = counts.at(rank);
  const std::array from_each{own, own, own, own};
  const std::array spaced{0, 4, 8, 12};
  MPI_Alltoallv(in.data(), counts.data(), offsets.data(), MPI_FLOAT, out.data(), from_each.data(),
                spaced.data(), MPI_FLOAT, world);
  require(out[12] == 3);
  MPI_Scan(in.data(), out.data(), 1, MPI_FLOAT, MPI_SUM, world);
  MPI_Barrier(world);

  MPI_Comm row{};
  MPI_Comm column{};
  MPI_Comm copy{};
  MPI_Comm_split(world, rank / 2, rank, &row);
  MPI_Comm_split(world, rank % 2, -rank, &column);
  MPI_Comm_dup(world, &copy);
  std::array<MPI_Request, 2> requests{};
  MPI_Iallreduce(in.data(), out.data(), 80, MPI_FLOAT, MPI_SUM, row, requests.data());
  MPI_Ibcast(&in[100], 90, MPI_FLOAT, 0, column, &requests[1]);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  require(in[100] == static_cast<float>(2 + rank % 2));
  MPI_Barrier(copy);
  for (MPI_Comm* made : {&row, &column, &copy}) MPI_Comm_free(made);
}

void send_messages() {
  const int next = (rank + 1) % ranks;
  const int previous = (rank + ranks - 1) % ranks;
  const std::vector<char> in(200'000, static_cast<char>(rank));
  std::vector<char> out(400'000);
  MPI_Status status;
  // Everybody sends first, which only buffering allows, and receives more loosely than was sent.
  MPI_Send(in.data(), 100, MPI_CHAR, next, 5, world);
  MPI_Recv(out.data(), 1000, MPI_CHAR, MPI_ANY_SOURCE, 5, world, &status);
  require(status.MPI_SOURCE == previous);
  MPI_Sendrecv(in.data(), 100'000, MPI_CHAR, next, 0, out.data(), 100'000, MPI_CHAR, previous, 0,
               world, MPI_STATUS_IGNORE);
  // The second overtakes the first.
  std::array<MPI_Request, 2> requests{};
  MPI_Isend(in.data(), 150'000, MPI_CHAR, next, 1, world, requests.data());
  MPI_Issend(in.data(), 200, MPI_CHAR, next, 2, world, &requests[1]);
  MPI_Recv(out.data(), 200, MPI_CHAR, previous, 2, world, MPI_STATUS_IGNORE);
  MPI_Recv(out.data(), 150'000, MPI_CHAR, previous, 1, world, MPI_STATUS_IGNORE);
  int index = 0;
  MPI_Waitany(2, requests.data(), &index, MPI_STATUS_IGNORE);
  for (int ended = 0; ended == 0;) {
    std::array<int, 2> indices{};
    MPI_Testsome(2, requests.data(), &ended, indices.data(), MPI_STATUSES_IGNORE);
  }
  MPI_Recv_init(out.data(), 300, MPI_CHAR, previous, 3, world, requests.data());
  MPI_Send_init(in.data(), 300, MPI_CHAR, next, 3, world, &requests[1]);
  for (int repeat = 0; repeat < 2; ++repeat) {
    MPI_Startall(2, requests.data());
    MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
  MPI_Send(in.data(), 400, MPI_CHAR, next, 4, world);
  MPI_Message message{};
  MPI_Mprobe(previous, 4, world, &message, &status);
  MPI_Mrecv(out.data(), 400, MPI_CHAR, &message, MPI_STATUS_IGNORE);
  require(out[399] == previous);
  // None of these moves anything.
  MPI_Send(in.data(), 1, MPI_CHAR, MPI_PROC_NULL, 0, world);
  MPI_Irecv(out.data(), 1, MPI_CHAR, previous, 99, world, requests.data());
  MPI_Cancel(requests.data());
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  require(MPI_Send(in.data(), 1, MPI_CHAR, ranks, 0, world) != MPI_SUCCESS);
}

/// Three steps of 20 ms, in which the last rank takes 10 ms more.
void solve() {
  constexpr int count = 1 << 16;
  std::vector<float> field(count, 1);
  std::vector<float> halo(count);
  MPI_Comm row{};
  MPI_Comm_split(world, rank / 2, rank, &row);
  for (int step = 0; step < 3; ++step) {
    usleep(rank == ranks - 1 ? 30'000 : 20'000);
    MPI_Allreduce(MPI_IN_PLACE, field.data(), count, MPI_FLOAT, MPI_SUM, world);
    MPI_Sendrecv(field.data(), count / 2, MPI_FLOAT, (rank + 1) % ranks, 0, halo.data(), count / 2,
                 MPI_FLOAT, (rank + ranks - 1) % ranks, 0, world, MPI_STATUS_IGNORE);
    MPI_Allgather(field.data(), count / 2, MPI_FLOAT, halo.data(), count / 2, MPI_FLOAT, row);
  }
  require(halo.back() == 64);
}

void die() {
  for (int step = 0;; ++step) {
    if (step == 50 && rank == 2) {
      usleep(200'000);
      raise(SIGKILL);
    }
    float value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_SUM, world);
  }
}

/// Prints the microseconds of an all-reduce, or of an exchange by two requests and a wait.
void time_calls(bool exchanges, int bytes, int calls) {
  std::vector<char> in(bytes);
  std::vector<char> out(bytes);
  MPI_Barrier(world);
  const double begin = MPI_Wtime();
  for (int i = 0; i < calls; ++i) {
    if (exchanges) {
      std::array<MPI_Request, 2> requests{};
      MPI_Irecv(out.data(), bytes, MPI_CHAR, rank ^ 1, 0, world, requests.data());
      MPI_Isend(in.data(), bytes, MPI_CHAR, rank ^ 1, 0, world, &requests[1]);
      MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
    } else {
      MPI_Allreduce(in.data(), out.data(), bytes / 4, MPI_FLOAT, MPI_SUM, world);
    }
  }
  if (rank == 0) std::printf("%f\n", (MPI_Wtime() - begin) * 1e6 / calls);
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int count, char** words) {
  MPI_Init(&count, &words);
  world = MPI_COMM_WORLD;
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &ranks);
  const std::string scenario = count > 1 ? words[1] : "";
  if (scenario == "collectives") call_collectives();
  if (scenario == "messages") send_messages();
  if (scenario == "solve") solve();
  if (scenario == "die") die();
  if (count == 4) time_calls(scenario == "exchange", std::stoi(words[2]), std::stoi(words[3]));
  MPI_Finalize();
}
