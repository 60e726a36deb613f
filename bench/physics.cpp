// Slows links step by step under an unchanged plan, and lists the calls that get faster.

#include <algorithm>
#include <deque>
#include <functional>

#include "collsim/simulator/simulator.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/topology/overrides.hpp"

namespace collsim::bench {
namespace {

constexpr std::array fractions{0.9, 0.7, 0.5, 0.25, 0.1};

struct Slowing {
  std::string name;
  std::function<void(System&, double fraction)> apply;
};

Slowing one_link(const std::string& link) {
  return {link, [link](System& system, double part) { system.degradations = {{link, part}}; }};
}

Slowing all_links(LinkKind kind) {
  return {fmt::format("every {} link", link_kind_names().name_of(kind)),
          [kind](System& system, double part) {
            NodeType& node = system.topology.node_types.front();
            for (Link& link : node.links)
              link.bandwidth = link.bandwidth * (link.kind == kind ? part : 1);
            if (kind != LinkKind::network) return;
            for (Device& device : node.devices)
              device.port.bandwidth = device.port.bandwidth * part;
          }};
}

std::vector<Slowing> slowings_of(const Topology& topology) {
  const auto& links = topology.node_types.front().links;
  const auto found = std::ranges::find_if(links, is_scale_up, &Link::kind);
  const LinkKind scale_up = found != links.end() ? found->kind : LinkKind::nvlink;
  return {one_link(fmt::format("{}:0:1", link_kind_names().name_of(scale_up))),
          one_link("nic:0:0"),
          one_link(fmt::format("pcie:{}:0", topology.node_count() - 1)),
          one_link("spine:0"),
          all_links(scale_up),
          all_links(LinkKind::network),
          all_links(LinkKind::pcie),
          {"every uplink", [](System& system, double part) {
             system.topology.fabric.oversubscription = 1 / part;
           }}};
}

/// Adds how much faster each point is than the slowest with a faster link.
void scan(const System& sound, const Slowing& slowing, std::vector<double>& gains) {
  Warnings warnings;
  const Simulator planner(sound, warnings);
  std::deque<Simulator> slowed;
  try {
    for (const double fraction : fractions) {
      System system = sound;
      slowing.apply(system, fraction);
      slowed.emplace_back(system, warnings);
    }
  } catch (const InputError&) {
    return;  // the system has no such link
  }
  using enum Collective;
  for (const Collective collective :
       {all_reduce, all_gather, broadcast, alltoall, reduce, sendrecv}) {
    for (const Bytes size : {4 * KiB, 64 * KiB, 256 * KiB, MiB, 4 * MiB, 16 * MiB, 64 * MiB, GiB}) {
      const PlannedCall call = planner.prepare({collective, size});
      Seconds longest = planner.simulate(call, shipped_profile()).time;
      for (std::size_t i = 0; i < fractions.size(); ++i) {
        const Seconds time = slowed[i].simulate(call, shipped_profile()).time;
        longest = std::max(longest, time);
        if (gains.emplace_back(1 - time / longest) <= 0.001) continue;
        fmt::print("{:.2f}% faster: {} of {} on {} x {}, with {} at {}\n", 100 * gains.back(),
                   name_of(collective), format_size(size), sound.topology.node_count(),
                   sound.topology.name, slowing.name, fractions[i]);
      }
    }
  }
}

}  // namespace
}  // namespace collsim::bench

int main() try {
  using namespace collsim;
  std::vector<double> gains;
  for (const char* preset : {"dgx-h100", "dgx-a100", "dgx-1v", "aws-p5", "aws-p4d", "gb200-nvl72",
                             "gh200-quad", "pcie-gen4", "mi300x", "ascend-910b"}) {
    for (const int nodes : {1, 2, 3, 5, 8}) {
      System system{.topology = load_preset(preset)};
      set_node_count(system.topology, nodes);
      system.topology.fabric.nodes_per_group = 2;
      for (const auto& slowing : bench::slowings_of(system.topology))
        bench::scan(system, slowing, gains);
    }
  }
  const auto over = [&](double gain) {
    return std::ranges::count_if(gains, [&](double one) { return one > gain; });
  };
  fmt::print("Of {} points, {} are over 0.1% faster, and {} over 1%.\n", gains.size(), over(0.001),
             over(0.01));
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 2;
}
