// Holds the planner to what NCCL 2.28.9's own search and tuning code yields for eleven systems.

#include <iostream>

#include "libraries/nccl/tuning.hpp"
#include "simulator/nccl/job.hpp"

namespace collsim::nccl {
namespace {

class NcclsOwnChoices : public WithData {
 protected:
  /// `differences` gives, for one row, what the planner has instead, or nothing if it agrees.
  template <typename Differences>
  static void expect_all_rows(std::string_view table, std::size_t count, Differences differences) {
    const auto rows = read_expected(data_path(fmt::format("nccl-choices/{}.csv", table)));
    ASSERT_EQ(rows.size(), count);
    std::size_t wrong = 0;
    for (const CsvRow& row : rows) {
      const std::string found = differences(job_for(row), row);
      if (!found.empty() && ++wrong <= 20)
        ADD_FAILURE() << ::testing::PrintToString(row) << "\nbut the planner has " << found;
    }
    std::cout << fmt::format("{}.csv: {} of {} rows agree\n", table, count - wrong, count);
  }

  static std::string unless_equal(const std::string& found, const std::string& expected) {
    return found == expected ? "" : found;
  }

  /// NCCL computes in single precision, and the tables round to three decimals.
  static std::string unless_near(double found, const std::string& expected) {
    return std::abs(found - std::stod(expected)) <= 1e-3 + 1e-5 * found ? ""
                                                                        : std::to_string(found);
  }

  static Call call_for(const CsvRow& row) {
    return {.collective = collective_names().parse(row.at("collective")),
            .size = std::stoll(row.at("size_bytes"))};
  }

 private:
  /// All tables are of the same 66 jobs, so each is planned once.
  static Job& job_for(const CsvRow& row) {
    static std::map<std::pair<std::string, int>, Job> jobs;
    const std::string& system = row.at("system");
    const int nodes = std::stoi(row.at("nodes"));
    if (const auto known = jobs.find({system, nodes}); known != jobs.end()) return known->second;
    Warnings assumptions;
    Topology topology =
        load_topology(data_path(fmt::format("nccl-choices/systems/{}.xml", system)), assumptions);
    LibraryOptions options{.library = "nccl@2.28.9"};
    if (system.ends_with("nonvls")) options.settings["NCCL_NVLS_ENABLE"] = "0";
    return jobs.try_emplace({system, nodes}, copies_of(std::move(topology), nodes), options)
        .first->second;
  }
};

std::string joined(const CsvRow& row, std::initializer_list<const char*> columns) {
  std::string text;
  for (const char* column : columns) text += (text.empty() ? "" : " ") + row.at(column);
  return text;
}

const Graph& graph_named(Job& job, const std::string& pattern) {
  const NodeGraphs& graphs = job.channels().graphs_of(0);
  if (pattern == "nvls") return graphs.nvls;
  return pattern == "ring" ? graphs.ring : graphs.tree;
}

TEST_F(NcclsOwnChoices, GraphsHaveTheSameChannelsSpeedsAndPathTypes) {
  expect_all_rows("graphs", 138, [](Job& job, const CsvRow& row) {
    constexpr std::array patterns{"ring", "balanced_tree", "split_tree", "tree", "nvls"};
    const Graph& graph = graph_named(job, row.at("pattern"));
    const Terms& terms = graph.terms;
    return unless_equal(
        fmt::format("{} {} {:g} {:g} {} {}", patterns[static_cast<int>(terms.pattern)],
                    graph.count(), terms.intra / 1000.0, terms.inter / 1000.0,
                    upper(path_type_names().name_of(terms.type_intra)),
                    upper(path_type_names().name_of(terms.type_inter))),
        joined(row, {"pattern", "channels", "bw_intra", "bw_inter", "type_intra", "type_inter"}));
  });
}

TEST_F(NcclsOwnChoices, ChannelsVisitTheSameGpusAndNics) {
  expect_all_rows("orders", 266, [](Job& job, const CsvRow& row) -> std::string {
    const Graph& graph = graph_named(job, row.at("pattern"));
    const int number = std::stoi(row.at("channel"));
    if (number >= graph.count()) return "no such channel";
    const Channel& channel = graph.channels[number];
    std::string found = fmt::format("{} {:d}", graph.terms.cross_nic, graph.terms.same_order);
    for (const int gpu : channel.gpus) found += fmt::format(" {}", gpu);
    for (const int nic : {channel.nic_in, channel.nic_out})
      found += nic < 0 ? " " : fmt::format(" {}", nic);
    return unless_equal(found,
                        joined(row, {"cross_nic", "same_channels", "gpus", "nic_in", "nic_out"}));
  });
}

TEST_F(NcclsOwnChoices, AsManyChannelsRun) {
  expect_all_rows("channels", 66, [](Job& job, const CsvRow& row) {
    const Channels& channels = job.channels();
    return unless_equal(
        fmt::format("{} {} {} {}", channels.running(), channels.running_nvls(),
                    channels.running_exchange(), channels.exchange_channels_for_peer()),
        joined(row, {"coll_channels", "nvls_channels", "p2p_channels", "p2p_channels_per_peer"}));
  });
}

TEST_F(NcclsOwnChoices, TheModelHasTheSameLatenciesAndBandwidths) {
  Warnings none;
  const Rules rules = rules_for("2.28.9", none);
  expect_all_rows("model", 763, [&](Job& job, const CsvRow& row) {
    const TuningModel model(rules, job.channels());
    const Collective collective = collective_names().parse(row.at("collective"));
    const Choice choice{algorithm_names().parse(row.at("algorithm")),
                        protocol_names().parse(row.at("protocol"))};
    return unless_near(model.latency(collective, choice), row.at("latency_us")) +
           unless_near(model.bandwidth(collective, choice), row.at("algbw_gbs"));
  });
}

TEST_F(NcclsOwnChoices, CallsTakeTheSameAlgorithmAndProtocol) {
  expect_all_rows("choices", 8184, [](Job& job, const CsvRow& row) {
    const Plan plan = job.planner().plan(call_for(row));
    std::string pick = unless_equal(folded(plan.algorithm + plan.protocol),
                                    folded(joined(row, {"algorithm", "protocol"})));
    // The table estimates sizes below one element for each rank too, which a real call rounds up.
    const Call call = call_for(row);
    if (!pick.empty() || call.buffer(job.communicator().ranks()) != call.size) return pick;
    return unless_near(in_microseconds(plan.estimate.value_or(Seconds{})), row.at("estimated_us"));
  });
}

TEST_F(NcclsOwnChoices, CallsUseTheSameChannelsAndChunks) {
  expect_all_rows("chunks", 7482, [](Job& job, const CsvRow& row) {
    const Plan plan = job.planner().plan(call_for(row));
    return unless_equal(fmt::format("{} {}", plan.channels, plan.chunk),
                        joined(row, {"channels_used", "first_channel_chunk_bytes"}));
  });
}

}  // namespace
}  // namespace collsim::nccl
