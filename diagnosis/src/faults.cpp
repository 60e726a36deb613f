#include "faults.hpp"

#include <algorithm>
#include <set>

#include "collsim/core/text.hpp"
#include "collsim/topology/overrides.hpp"

namespace collsim {
namespace {

void remove_scale_up_links(System& system) {
  for (NodeType& type : system.topology.node_types) {
    std::erase_if(type.links, [](const Link& link) { return is_scale_up(link.kind); });
    type.remove_devices(type.devices_of(DeviceKind::nvswitch));
    type.nvlink_domain_nodes = 1;
  }
}

Cause unused_links(const Link& usual) {
  const std::string name =
      usual.kind == LinkKind::nvlink ? "NVLink" : upper(link_kind_names().name_of(usual.kind));
  Cause cause{name + " unused",
              fmt::format("Run 2 GPUs of one node with NCCL_DEBUG=INFO: the channels should go via "
                          "P2P, not SHM. Check that "
                          "`nvidia-smi topo -m` and `nvidia-smi nvlink -s` show {} up, and unset "
                          "NCCL_P2P_DISABLE, NCCL_TOPO_FILE and NCCL_GRAPH_FILE",
                          name)};
  cause.faults.push_back({fmt::format("the traffic not on {}, but on PCIe", name),
                          remove_scale_up_links,
                          {Parameter::staged_block_rate, Parameter::pcie_block_rate}});
  cause.faults.push_back({fmt::format("the traffic not on {}, but through host memory", name),
                          [](System& system) {
                            remove_scale_up_links(system);
                            system.library.settings["NCCL_P2P_DISABLE"] = "1";
                          },
                          {Parameter::staged_block_rate}});
  for (const int divisor : {2, 3, 4, 6}) {
    if (divisor > usual.count) continue;
    cause.faults.push_back({fmt::format("only 1 in {} of the {} links in use", divisor, name),
                            [divisor](System& system) {
                              for (NodeType& type : system.topology.node_types) {
                                for (Link& link : type.links) {
                                  if (is_scale_up(link.kind))
                                    link.count = divide_up(link.count, divisor);
                                }
                              }
                            }});
  }
  return cause;
}

/// Sent up to the CPU and back, each direction of a PCIe switch's uplink carries both streams.
void redirect_peer_traffic(System& system) {
  int node = 0;
  for (const NodeType& type : system.topology.node_types) {
    for (int copy = 0; copy < type.count; ++copy, ++node) {
      for (int gpu = 0; gpu < type.gpu_count(); ++gpu)
        system.degradations.push_back({fmt::format("pcie:{}:{}", node, gpu), 0.5});
    }
  }
}

Cause no_gpudirect() {
  return {"no GPUDirect",
          "Look for GDRDMA on the NET lines of NCCL_DEBUG=INFO, and for SrcValid+ under ACSCtl in "
          "`lspci -vv`. Run ib_write_bw -b on several NICs, with and without --use_cuda: this "
          "fault slows all of them, and only with it",
          {{"network traffic staged in host memory",
            [](System& system) { set_hardware(system.topology, "nic.gpudirect", "false"); },
            {Parameter::staged_block_rate, Parameter::staged_connection_rate}},
           {"ACS or the IOMMU sending GPUDirect traffic through the CPU", redirect_peer_traffic}}};
}

Cause sockets(int nics) {
  Cause cause{"sockets in place of RDMA",
              "NCCL_DEBUG=INFO then prints \"Using network Socket\". Check that ibv_devinfo or "
              "fi_info sees the NICs from inside the job, and unset NCCL_IB_DISABLE"};
  for (const int count : std::set{1, nics}) {
    cause.faults.push_back({fmt::format("TCP over {} in each node", counted(count, "interface")),
                            [count](System& system) {
                              set_hardware(system.topology, "nic.count", std::to_string(count));
                              set_hardware(system.topology, "nic.model", "tcp");
                              set_hardware(system.topology, "nic.gpudirect", "false");
                            },
                            {Parameter::staged_connection_rate, Parameter::socket_rate}});
  }
  return cause;
}

Fault slowed(std::string link, double fraction, std::string_view what) {
  return {fmt::format("one {} at {:g}% of its rate", what, 100 * fraction),
          [link = std::move(link), fraction](System& system) {
            system.degradations.push_back({link, fraction});
          }};
}

Cause bad_nic(int nics) {
  Cause cause{"a missing or slow NIC",
              "Count the NICs on the NET line of NCCL_DEBUG=INFO, and check each port's rate with "
              "ibstat. Run ib_write_bw on each NIC from host memory: "
              "only this fault slows that and leaves GPU copies alone"};
  for (const int count : std::set{nics - 1, nics / 2, nics / 4, 1}) {
    if (count < 1 || count == nics) continue;
    cause.faults.push_back(
        {fmt::format("{} of {} NICs in use", count, nics), [count](System& system) {
           set_hardware(system.topology, "nic.count", std::to_string(count));
         }});
  }
  for (const double fraction : {0.75, 0.5, 0.25, 0.125})
    cause.faults.push_back(slowed("nic:0:0", fraction, "NIC"));
  return cause;
}

Cause narrow_pcie() {
  Cause cause{"a narrow PCIe link",
              "Compare LnkSta with LnkCap in `lspci -vv` for each GPU and NIC, under load. Only "
              "this fault also slows copies between host and GPU"};
  for (const double fraction : {0.5, 0.25, 0.125})
    cause.faults.push_back(slowed("pcie:0:0", fraction, "GPU's PCIe link"));
  return cause;
}

Cause few_channels() {
  Cause cause{
      "too few channels",
      "Read the number of coll channels in NCCL_DEBUG=INFO, and unset NCCL_MAX_NCHANNELS, "
      "NCCL_MAX_CTAS and NCCL_GRAPH_FILE. Only this fault goes away with NCCL_MIN_NCHANNELS=32"};
  for (const int channels : {1, 2, 4, 6, 8, 12}) {
    cause.faults.push_back({counted(channels, "channel"),
                            [channels](System& system) { system.library.channels = channels; }});
  }
  return cause;
}

}  // namespace

std::vector<Cause> possible_causes(const Topology& topology, bool uses_network) {
  const NodeType& type = topology.node_types.front();
  std::vector<Cause> causes;
  const auto scale_up = std::ranges::find_if(type.links, is_scale_up, &Link::kind);
  if (scale_up != type.links.end()) causes.push_back(unused_links(*scale_up));
  if (uses_network) {
    const auto nics = static_cast<int>(type.devices_of(DeviceKind::nic).size());
    causes.insert(causes.end(), {no_gpudirect(), sockets(nics), bad_nic(nics)});
  }
  causes.insert(causes.end(), {narrow_pcie(), few_channels()});
  return causes;
}

}  // namespace collsim
