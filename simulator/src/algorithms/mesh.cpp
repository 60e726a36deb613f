#include "algorithms/mesh.hpp"

namespace collsim {
namespace {

template <typename Send>
void round_with_root(const Teams& teams, int root, Send send) {
  for (int peer = 0; peer < teams.size(); ++peer) {
    if (peer != root) send(peer);
  }
  teams.writer().end_round();
}

}  // namespace

void mesh_reduce_scatter(const Teams& teams) {
  for_each_pair(teams, [&](int from, int to) { teams.send(from, to, {{to}}, Effect::reduce); });
  teams.writer().end_round();
}

void mesh_all_gather(const Teams& teams) {
  for_each_pair(teams, [&](int from, int to) { teams.send(from, to, {{from}}, Effect::copy); });
  teams.writer().end_round();
}

void mesh_scatter(const Teams& teams, int root) {
  round_with_root(teams, root, [&](int peer) { teams.send(root, peer, {{peer}}, Effect::copy); });
}

void mesh_gather(const Teams& teams, int root) {
  round_with_root(teams, root, [&](int peer) { teams.send(peer, root, {{peer}}, Effect::copy); });
}

void mesh_broadcast(const Teams& teams, int root) {
  round_with_root(teams, root, [&](int peer) { teams.send_all(root, peer, Effect::copy); });
}

void mesh_reduce(const Teams& teams, int root) {
  round_with_root(teams, root, [&](int peer) { teams.send_all(peer, root, Effect::reduce); });
}

}  // namespace collsim
