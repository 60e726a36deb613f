#include <collsim/simulator/simulator.hpp>
#include <collsim/topology/load.hpp>
#include <collsim/topology/overrides.hpp>

int main() {
  collsim::System system{.topology = collsim::load_preset("dgx-h100")};
  collsim::set_node_count(system.topology, 4);
  collsim::Warnings warnings;
  const collsim::Simulator simulator(system, warnings);
  const auto prediction = simulator.predict({collsim::Collective::all_reduce, collsim::GiB});
  fmt::print("{} us\n", collsim::in_microseconds(prediction.time));
}
