// The whole loop on a real TCP stack: calibrate live on one network of shaped_hosts.sh, then
// predict two others before measuring them. Exits 1 if an all-reduce of 1 MiB or more is off by
// over 15%.

#include <cmath>

#include "shaped_network.hpp"

namespace {

using namespace collsim;
using namespace collsim::bench;

struct Network {
  std::string_view name;
  std::string_view rates;  ///< for tc
  std::string_view flags;  ///< the same, for collsim
};

constexpr Network calibrated{"200 Mb/s", "200mbit 200mbit 200mbit 200mbit", ""};
constexpr std::array predicted{
    Network{"400 Mb/s", "400mbit 400mbit 400mbit 400mbit", "--set nic.bandwidth=400Mb/s"},
    Network{"One host at 100 Mb/s", "200mbit 200mbit 100mbit 200mbit", "--degrade nic:2:0=0.5"}};

constexpr std::string_view system_flags = "--topology bench/shaped-hosts.json --algorithm ring";
constexpr std::string_view sweep = "--collective all_reduce -b 1M -e 8M -f 2";
constexpr double tolerance = 0.15;

}  // namespace

int main() try {
  set_up_shaped_jobs();

  const nlohmann::json fit = json_on(
      calibrated.rates, fmt::format("calibrate --live {} --budget 25s -o \"$RESULTS/profile.json\" "
                                    "--measurements \"$RESULTS/probes.json\"",
                                    system_flags));
  fmt::print(
      "Calibrated at {} on {} probes in {:.0f} s: median error {:.1f}%, and {:.1f}% held back\n\n",
      calibrated.name, fit["points"].get<int>(), fit["spent_us"].get<double>() / 1e6,
      100 * fit["median_error"].get<double>(), 100 * fit["holdout_median_error"].get<double>());

  std::vector<nlohmann::json> predictions;
  predictions.reserve(predicted.size());
  for (const Network& network : predicted) {
    predictions.push_back(
        json_from(fmt::format("\"$COLLSIM\" simulate {} {} {} --profile \"$RESULTS/profile.json\"",
                              system_flags, network.flags, sweep))["results"]);
  }
  fmt::print("| Network | Size | Predicted, ms | Measured, ms | Error |\n|---|---|---|---|---|\n");
  double worst = 0;
  for (std::size_t n = 0; n < predicted.size(); ++n) {
    const nlohmann::json points = json_on(
        predicted[n].rates,
        fmt::format("replay --backend mpi --algorithm ring {} -o \"$RESULTS/measured{}.json\"",
                    sweep, n))["points"];
    for (std::size_t i = 0; i < predictions[n].size(); ++i) {
      const double expected = predictions[n][i]["time_us"];
      const double measured = points.at(i)["measured_us"];
      worst = std::max(worst, std::abs(expected / measured - 1));
      fmt::print("| {} | {} | {:.1f} | {:.1f} | {:+.1f}% |\n", predicted[n].name,
                 format_size(points[i]["size_bytes"]), expected / 1000, measured / 1000,
                 100 * (expected / measured - 1));
    }
  }
  fmt::print("\nThe worst error is {:.1f}%, and {:.0f}% is allowed.\n", 100 * worst,
             100 * tolerance);
  return worst <= tolerance ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 3;
}
