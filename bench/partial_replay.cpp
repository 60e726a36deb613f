// Replays a trace of 16 ranks on the four hosts of shaped_hosts.sh, and then each call that was
// measured there as a trace of its own. Exits 1 if the two differ by over 15%. A sweep's time
// stands beside them, which is that of calls that follow each other closely.

#include <cmath>

#include "collsim/core/files.hpp"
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
      "| Call | Size | Ranks | In the partial replay, ms | Alone, ms | Difference | In a sweep, ms "
      "|\n|---|--:|--:|--:|--:|--:|--:|\n");
  double worst = 0;
  for (const nlohmann::json& call : partial["calls"]) {
    if (call["source"] != "measured") continue;
    const std::string collective = call["collective"];
    const collsim::Bytes size = call["size_bytes"];
    const double measured = call["alone_us"];
    const int ranks = call["ranks"];
    const nlohmann::json operation{{"op", collective}, {"size", size}};
    const nlohmann::json program{{"ranks", "all"}, {"operations", {operation}}};
    collsim::write_file(
        std::string(std::getenv("RESULTS")) + "/call.json",
        nlohmann::json{
            {"format", "collsim-trace"}, {"version", 1}, {"ranks", ranks}, {"programs", {program}}}
            .dump());
    const auto time_of = [&](const std::string& work) -> double {
      return json_with(ranks, fmt::format("{} {}", replay, work))["points"][0]["measured_us"];
    };
    const double direct = time_of(R"(--trace "$RESULTS/call.json")");
    const double swept = time_of(fmt::format("--collective {} --size {}", collective, size));
    worst = std::max(worst, std::abs(measured / direct - 1));
    fmt::print("| {} | {} | {} | {:.1f} | {:.1f} | {:+.1f}% | {:.1f} |\n", collective,
               collsim::format_size(size), ranks, measured / 1000, direct / 1000,
               100 * (measured / direct - 1), swept / 1000);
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
