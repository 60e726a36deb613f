// Every format of topologies. What is read must also be written, read again and laid out.

#include "collsim/topology/cluster.hpp"
#include "collsim/topology/dot.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/topology/topology_json.hpp"
#include "harness.hpp"

void collsim::fuzz::try_input(const TextFile& file) {
  constexpr int most_gpus_laid_out = 512;
  Warnings warnings;
  Topology topology;
  if (!accepts([&] { topology = read_topology(file, warnings); })) return;
  if (topology.node_types.empty() || topology.gpu_count() > most_gpus_laid_out) return;
  if (!accepts([&] { const Cluster cluster(topology); })) return;
  read_topology_json({"written", write_topology_json(topology)});
  write_topology_dot(topology);
}
