// Replays a trace of 16 ranks on the four hosts of shaped_hosts.sh, and then each call that was
// measured there by itself. Exits 1 if the two differ by over 15%.

#include <cmath>

#include "shaped_network.hpp"

int main() try {
  using namespace collsim::bench;
  constexpr double tolerance = 0.15;
  constexpr std::string_view replay = "replay --backend mpi -o \"$RESULTS/partial.json\"";
  set_up_shaped_jobs();
  const auto json_with = [](int hosts, const std::string& arguments) {
    std::string rates;
    for (int host = 0; host < hosts; ++host) rates += "200mbit ";
    return json_on(rates, arguments);
  };
  const nlohmann::json partial = json_with(
      4,
      fmt::format("{} --trace tests/replay/sixteen_ranks.json --topology bench/shaped-hosts.json",
                  replay));
  fmt::print(
      "| Call | Size | Ranks | In the partial replay, ms | Alone, ms | Difference "
      "|\n|---|--:|--:|--:|--:|--:|\n");
  double worst = 0;
  for (const nlohmann::json& call : partial["calls"]) {
    if (call["source"] != "measured") continue;
    const std::string collective = call["collective"];
    const collsim::Bytes size = call["size_bytes"];
    const double measured = call["alone_us"];
    const double direct =
        json_with(call["ranks"], fmt::format("{} --collective {} --size {}", replay, collective,
                                             size))["points"][0]["measured_us"];
    worst = std::max(worst, std::abs(measured / direct - 1));
    fmt::print("| {} | {} | {} | {:.1f} | {:.1f} | {:+.1f}% |\n", collective,
               collsim::format_size(size), call["ranks"].get<int>(), measured / 1000, direct / 1000,
               100 * (measured / direct - 1));
  }
  const double whole =
      json_with(16, fmt::format("{} --trace tests/replay/sixteen_ranks.json", replay))["step_us"];
  fmt::print("\nThe step is estimated at {:.0f} ms, and takes {:.0f} ms on 16 hosts.\n",
             partial["predicted_step_us"].get<double>() / 1000, whole / 1000);
  fmt::print("The worst difference is {:.1f}%, and {:.0f}% is allowed.\n", 100 * worst,
             100 * tolerance);
  return worst > 0 && worst <= tolerance ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
