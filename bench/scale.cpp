// What a simulation costs as the cluster grows. Each row runs in a process of its own, so that its
// CPU time and peak memory include building the cluster and planning.
// usage: bench_scale [MOST_GPUS]

#include <cstdio>
#include <ctime>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collsim/core/text.hpp"
#include "collsim/simulator/simulator.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/topology/overrides.hpp"

namespace collsim {
namespace {

struct Work {
  std::string name;
  Call call;
  std::string algorithm;
  std::string split;
  bool impaired = false;  ///< by one slow NIC and 2:1 oversubscription
  Detail detail = Detail::stream;
};

void measure(const Work& work, int gpus) {
  System system{.topology = load_preset("dgx-h100"),
                .split = work.split,
                .library = {.algorithm = work.algorithm},
                .detail = work.detail};
  set_node_count(system.topology, gpus / 8);
  if (work.impaired) {
    system.topology.fabric.oversubscription = 2;
    system.degradations.push_back({"nic:1:0", 0.25});
  }
  Warnings warnings;
  const Simulator simulator(system, warnings);
  const Prediction prediction = simulator.simulate(simulator.prepare(work.call), shipped_profile());
  const double seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:>8.3f} {:>9} {:>9} {:>10}", seconds, usage.ru_maxrss / KiB, prediction.events,
             format_duration(prediction.time));
  if (work.detail == Detail::chunk) {
    const int transfers = expand(simulator.plan(work.call).schedule, work.call, gpus).size();
    fmt::print("  {:.2f} million transfers a second", transfers / seconds / 1e6);
  }
}

bool print_row(const Work& work, int gpus) {
  fmt::print("{:<38} {:>8} ", work.name, gpus);
  std::fflush(stdout);
  if (fork() == 0) {
    int status = 0;
    try {
      measure(work, gpus);
    } catch (const InputError& error) {
      fmt::print("{}", error.what());
      status = 1;
    }
    std::fflush(stdout);
    _exit(status);
  }
  int status = 1;
  wait(&status);
  fmt::print("\n");
  return status == 0;
}

bool print_table(int largest) {
  using enum Collective;
  const Call large{all_reduce, GiB};
  const std::vector<Work> works{
      {"1 GiB ring all-reduce", large, "ring"},
      {"  impaired", large, "ring", "", true},
      {"256 MiB all-to-all", {alltoall, 256 * MiB}},
      {"  impaired", {alltoall, 256 * MiB}, "", "", true},
      {"1 GiB tree all-reduce", large, "tree"},
      {"1 GiB NVLS tree all-reduce", large, "nvls_tree"},
      {"256 MiB gather", {gather, 256 * MiB}},
      {"256 MiB scatter", {scatter, 256 * MiB}},
      {"256 MiB PAT all-gather on each rail", {all_gather, 256 * MiB}, "pat", "rail"},
      {"1 GiB all-reduce in each node", large, "", "node"}};
  fmt::print("{:<38} {:>8} {:>8} {:>9} {:>9} {:>10}\n", "work", "GPUs", "CPU s", "peak MiB",
             "events", "predicted");
  bool ran = true;
  for (const Work& work : works) {
    for (const int gpus : {1'024, 4'096, 16'384, 131'072, 1'048'576}) {
      if (gpus <= largest) ran &= print_row(work, gpus);
    }
  }
  ran &= print_row({"1 GiB ring all-reduce, chunk detail", large, "ring", "", false, Detail::chunk},
                   128);
  return ran;
}

}  // namespace
}  // namespace collsim

int main(int argc, char** argv) try {
  const int largest =
      argc > 1 ? collsim::parse_count(argv[1], "the most GPUs", 1, collsim::most_gpus) : 131'072;
  return collsim::print_table(largest) ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputs("\n", stderr);
  return 2;
}
