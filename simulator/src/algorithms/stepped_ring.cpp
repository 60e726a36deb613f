#include "algorithms/stepped_ring.hpp"

#include "schedule/limits.hpp"

namespace collsim {

void pass_along_ring(const Teams& teams, int places_back, Effect effect) {
  for (int member = 0; member < teams.size(); ++member) {
    teams.send(member, member + 1, {{member - places_back}}, effect);
  }
}

void ring_reduce_scatter(const Teams& teams) {
  teams.writer().repeat(teams.size() - 1, [&](std::int64_t step) {
    pass_along_ring(teams, static_cast<int>(step) + 1, Effect::reduce);
    teams.writer().end_round();
  });
}

void ring_all_gather(const Teams& teams) {
  teams.writer().repeat(teams.size() - 1, [&](std::int64_t step) {
    pass_along_ring(teams, static_cast<int>(step), Effect::copy);
    teams.writer().end_round();
  });
}

void ring_scatter(const Teams& teams, int root) {
  message_limit.check(0.5 * teams.size() * teams.size());
  // The farthest block leaves first, so that all arrive in the last step.
  for (int step = 0; step + 1 < teams.size(); ++step) {
    for (int hop = 0; hop <= step; ++hop) {
      teams.send(root + hop, root + hop + 1, {{root - 1 - step + hop}}, Effect::copy);
    }
    teams.writer().end_round();
  }
}

void ring_gather(const Teams& teams, int root) {
  message_limit.check(0.5 * teams.size() * teams.size());
  for (int step = 0; step + 1 < teams.size(); ++step) {
    for (int place = step + 1; place < teams.size(); ++place) {
      teams.send(root + place, root + place + 1, {{root + place - step}}, Effect::copy);
    }
    teams.writer().end_round();
  }
}

}  // namespace collsim
