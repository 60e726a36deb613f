#include "network/node_ports.hpp"

#include <algorithm>
#include <cmath>

namespace collsim {

double NodePorts::cable_for(const Fabric& fabric) const {
  return fabric.bandwidth.bytes_per_second > 0 ? fabric.bandwidth.bytes_per_second : fastest;
}

NodePorts widest_ports(const Topology& topology) {
  NodePorts widest;
  for (const NodeType& type : topology.node_types) {
    const std::vector<int> nics = type.devices_of(DeviceKind::nic);
    double total = 0;
    widest.rails.resize(std::max(widest.rails.size(), nics.size()));
    for (std::size_t rail = 0; rail < nics.size(); ++rail) {
      const Port& port = type.devices[nics[rail]].port;
      widest.rails[rail] =
          std::max(widest.rails[rail], port.bandwidth.bytes_per_second * port.count);
      widest.fastest = std::max(widest.fastest, port.bandwidth.bytes_per_second);
      total += port.bandwidth.bytes_per_second * port.count;
    }
    widest.cables = std::max(widest.cables, type.nic_count());
    widest.total = std::max(widest.total, total);
  }
  return widest;
}

int cables_for(double capacity, double cable) {
  constexpr double most = 1 << 20;
  return static_cast<int>(std::clamp(std::ceil(capacity / cable - 1e-9), 1.0, most));
}

}  // namespace collsim
