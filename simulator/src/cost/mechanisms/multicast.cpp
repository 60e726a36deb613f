// NVLS: an NVSwitch sums what the GPUs send it, and sends the result to all. It takes longer for
// each GPU that it serves.

#include "cost/mechanisms/mechanism.hpp"

namespace collsim {

void price_multicast(HopBuilder& hop, const End& end) {
  const int nvswitch = end.domain->graph->switch_of(end.device);
  if (hop.move.from < hop.move.to) {
    hop.leg().overhead = Seconds(hop(Parameter::multicast_step, end.part()));
    hop.leg().demands.push_back(
        {hop.resources().blocks_of(end.gpu),
         hop.move.bytes / hop(Parameter::multicast_rate, end.part()) / hop.move.primitive.pool});
    hop.add_path(end, end.device, nvswitch);
  } else {
    hop.add_path(end, nvswitch, end.device);
  }
  hop.add_latency(hop(Parameter::multicast_latency, end.part()));
}

double multicast_link_efficiency(HopBuilder& hop, const End& end) {
  const auto gpus = static_cast<double>(end.routes->gpus().size());
  return hop(Parameter::multicast_efficiency, end.part()) /
         (1 + hop(Parameter::multicast_fan_cost, end.part()) * gpus);
}

}  // namespace collsim
