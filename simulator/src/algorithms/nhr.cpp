#include "algorithms/nhr.hpp"

#include <bit>

namespace collsim {
namespace {

/// The blocks at odd multiples of `distance` before a member, among the `reach` nearest.
Blocks behind(int member, int distance, int reach) {
  return {member - distance, (reach + distance) / (2 * distance), -2 * distance};
}

}  // namespace

void nhr_reduce_scatter(const Teams& teams) {
  const int n = teams.size();
  for (int distance = 1; distance < n; distance *= 2) {
    for (int member = 0; member < n; ++member) {
      teams.send(member, member - distance, {behind(member, distance, n - 1)}, Effect::reduce);
    }
    teams.writer().end_round();
  }
}

void nhr_all_gather(const Teams& teams) {
  const int n = teams.size();
  for (auto distance = static_cast<int>(std::bit_floor(n - 1U)); distance > 0; distance /= 2) {
    for (int member = 0; member < n; ++member) {
      teams.send(member - distance, member, {behind(member, distance, n - 1)}, Effect::copy);
    }
    teams.writer().end_round();
  }
}

void nhr_scatter(const Teams& teams, int root) {
  const int n = teams.size();
  for (int distance = 1; distance < n; distance *= 2) {
    for (int back = 0; back < distance && back + distance < n; ++back) {
      const int member = root - back;
      teams.send(member, member - distance, {behind(member, distance, n - 1 - back)}, Effect::copy);
    }
    teams.writer().end_round();
  }
}

}  // namespace collsim
