// How far stream detail is from chunk detail, over a wide grid of systems, algorithms and sizes.
// usage: bench_detail [MOST_TRANSFERS [PRESET]]

#include <algorithm>
#include <cmath>
#include <map>

#include "collsim/core/statistics.hpp"
#include "collsim/core/text.hpp"
#include "collsim/simulator/simulator.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/topology/overrides.hpp"

namespace collsim {
namespace {

struct Shape {
  int nodes;
  int gpus_per_node;  ///< 0 is all
  std::string split;
  bool degraded = false;
};

struct Errors {
  std::vector<double> all;
  double worst = -1;
  std::string where;
  int too_long = 0;

  void add(double error, const std::string& place) {
    all.push_back(error);
    if (error > worst) std::tie(worst, where) = std::tie(error, place);
  }
};

System system_of(std::string_view preset, const Shape& shape) {
  System system{
      .topology = load_preset(preset),
      .gpus_per_node = shape.gpus_per_node,
      .split = shape.split,
      // A version with every algorithm, and none of them held back.
      .library = {.library = "nccl@2.27",
                  .settings = {{"NCCL_COLLNET_ENABLE", "1"}, {"NCCL_PROTO", "LL,LL128,Simple"}}}};
  set_node_count(system.topology, shape.nodes);
  system.topology.fabric.reduction = true;
  if (shape.degraded) system.degradations.push_back({"nic:1:0", 0.4});
  return system;
}

class Survey {
 public:
  explicit Survey(int most_transfers) : most_transfers_(most_transfers) {}

  void add(std::string_view preset, const Shape& shape) {
    const std::string place = fmt::format(
        "{} {}x{}{}{}", preset, shape.nodes,
        shape.gpus_per_node > 0 ? std::to_string(shape.gpus_per_node) : "all",
        shape.split.empty() ? "" : " split " + shape.split, shape.degraded ? " degraded" : "");
    System system = system_of(preset, shape);
    for (const char* algorithm : {"ring", "tree", "direct", "pat", "nvls", "nvls_tree",
                                  "collnet_chain", "collnet_direct"}) {
      for (const char* protocol : {"ll", "ll128", "simple"}) {
        // Only these have LL and LL128.
        if (!contains("ring tree direct", algorithm) && !contains("simple", protocol)) continue;
        system.library.algorithm = algorithm;
        system.library.protocol = protocol;
        add(system, place);
      }
    }
  }

  /// Returns whether the errors are within bounds.
  bool print() const {
    constexpr std::string_view row = "{:<22} {:>6} {:>8} {:>6.2f}% {:>6.2f}% {:>6.2f}%  {}\n";
    fmt::print("{:<22} {:>6} {:>8} {:>7} {:>7} {:>7}  at\n", "", "points", "too long", "median",
               "99%", "worst");
    for (const auto& [name, errors] : errors_) {
      if (errors.all.empty()) continue;
      fmt::print(row, name, errors.all.size(), errors.too_long, 100 * median(errors.all),
                 100 * quantile(errors.all, 0.99), 100 * errors.worst, errors.where);
    }
    const Errors& all = errors_.at("all");
    return median(all.all) <= 0.03 && all.worst <= 0.1;
  }

 private:
  void add(System system, const std::string& place) {
    Warnings warnings;
    const Simulator streams(system, warnings);
    std::optional<Simulator> chunks;
    system.detail = Detail::chunk;
    using enum Collective;
    for (const Collective collective : {all_reduce, all_gather, reduce_scatter, broadcast, reduce,
                                        alltoall, sendrecv, gather, scatter}) {
      try {
        streams.prepare({collective, MiB});
      } catch (const InputError&) {
        continue;  // the library cannot run it this way here
      }
      if (!chunks) chunks.emplace(system, warnings);
      compare(streams, *chunks, collective, place);
    }
  }

  void compare(const Simulator& streams, const Simulator& chunks, Collective collective,
               const std::string& place) {
    constexpr int growth = 4;
    std::int64_t transfers = 0;
    for (Bytes size = 4 * KiB; size <= 256 * MiB; size *= growth) {
      const Call call{collective, size};
      const Plan plan = streams.plan(call);
      const bool is_chain = plan.algorithm == "ring" && !has_pieces(collective) &&
                            collective != Collective::all_reduce;
      Errors& own =
          errors_[fmt::format("{} {}", is_chain ? "chain" : plan.algorithm, plan.protocol)];
      if (transfers * growth > most_transfers_) {
        ++own.too_long;
        ++errors_["all"].too_long;
        continue;
      }
      transfers = expand(plan.schedule, call, streams.ranks()).size() * streams.group_count();
      const double error = std::abs(streams.time(call, shipped_profile(), true) /
                                        chunks.time(call, shipped_profile(), true) -
                                    1);
      const std::string where =
          fmt::format("{}, {} {}", place, name_of(collective), format_size(size));
      own.add(error, where);
      errors_["all"].add(error, where);
    }
  }

  int most_transfers_;
  std::map<std::string, Errors> errors_;
};

bool survey(int most_transfers, const std::vector<std::string_view>& presets) {
  const std::vector<Shape> shapes{{1, 0}, {1, 3},          {2, 0},         {3, 0},
                                  {7, 3}, {2, 0, "MOD 2"}, {5, 4, "rail"}, {3, 4, "", true}};
  Survey survey(most_transfers);
  for (const std::string_view preset : presets) {
    fmt::print(stderr, "{}\n", preset);
    for (const Shape& shape : shapes) survey.add(preset, shape);
  }
  return survey.print();
}

}  // namespace
}  // namespace collsim

int main(int argc, char** argv) try {
  std::vector<std::string_view> presets{"dgx-1v",   "aws-p3dn",   "dgx-a100", "aws-p4d",
                                        "dgx-h100", "gh200-quad", "pcie-gen5"};
  if (argc > 2) presets = {argv[2]};
  const int most_transfers = argc > 1 ? collsim::parse_count(argv[1], "the most transfers", 1,
                                                             collsim::TransferList::most_transfers)
                                      : 100'000;
  return collsim::survey(most_transfers, presets) ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputs("\n", stderr);
  return 2;
}
