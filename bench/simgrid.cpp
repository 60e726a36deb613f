// A ring all-reduce or a pairwise all-to-all on SimGrid, for bench_scale to time. Each rank is an
// actor on a host with its own 400 Gb/s link to one switch, and sends one message in each step.
// usage: bench_simgrid all_reduce|alltoall RANKS BYTES

#include <cstdio>
#include <string>
#include <vector>

#include <simgrid/s4u.hpp>

namespace {

namespace s4u = simgrid::s4u;

std::vector<s4u::Host*> build_star(int ranks) {
  s4u::NetZone* zone = s4u::create_star_zone("cluster");
  std::vector<s4u::Host*> hosts;
  for (int rank = 0; rank < ranks; ++rank) {
    const std::string name = std::to_string(rank);
    s4u::Host* host = hosts.emplace_back(zone->create_host(name, 1e12)->seal());
    const s4u::Link* link = zone->create_split_duplex_link(name, 50e9)->set_latency(1e-6)->seal();
    zone->add_route(host->get_netpoint(), nullptr, nullptr, nullptr,
                    {{link, s4u::LinkInRoute::Direction::UP}}, true);
  }
  zone->seal();
  return hosts;
}

}  // namespace

int main(int argc, char** argv) try {
  s4u::Engine engine(&argc, argv);
  if (argc != 4) {
    std::fputs("usage: bench_simgrid all_reduce|alltoall RANKS BYTES\n", stderr);
    return 2;
  }
  s4u::Engine::set_config("contexts/stack-size:64");
  const bool is_ring = std::string(argv[1]) == "all_reduce";
  const int ranks = std::stoi(argv[2]);
  const std::uint64_t piece = std::stoull(argv[3]) / ranks;
  const std::vector<s4u::Host*> hosts = build_star(ranks);
  std::vector<s4u::Mailbox*> inboxes;
  inboxes.reserve(ranks);
  for (const s4u::Host* host : hosts) inboxes.push_back(s4u::Mailbox::by_name(host->get_name()));
  int payload = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    s4u::Actor::create("rank", hosts[rank], [&, rank] {
      for (int step = 1; step <= (is_ring ? 2 : 1) * (ranks - 1); ++step) {
        const int peer = (rank + (is_ring ? 1 : step)) % ranks;
        const s4u::CommPtr sending = inboxes[peer]->put_async(&payload, piece);
        inboxes[rank]->get<int>();
        sending->wait();
      }
    });
  }
  engine.run();
  std::printf("finished, %g s\n", s4u::Engine::get_clock());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
