#pragma once

#include "algorithms/teams.hpp"

// One step in which members send straight to each other. Each pair's link carries one block, 1 / n
// of the buffer, except in broadcast and reduce, where the root's links each carry all of it.

namespace collsim {

void mesh_reduce_scatter(const Teams& teams);
void mesh_all_gather(const Teams& teams);
void mesh_scatter(const Teams& teams, int root);
void mesh_gather(const Teams& teams, int root);
void mesh_broadcast(const Teams& teams, int root);
void mesh_reduce(const Teams& teams, int root);

/// Visits every ordered pair of different members.
template <typename Visit>
void for_each_pair(const Teams& teams, Visit visit) {
  for (int from = 0; from < teams.size(); ++from) {
    for (int to = 0; to < teams.size(); ++to) {
      if (from != to) visit(from, to);
    }
  }
}

}  // namespace collsim
