// ibnetdiscover prints a record for each switch and adapter, and under it a line for each cabled
// port. A cable appears at both ends. Adapters are joined into hosts by their descriptions.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "importers/formats.hpp"
#include "importers/wiring.hpp"

namespace collsim::importers {
namespace {

const RE2& ib_record_pattern() {
  static const RE2 pattern(
      R"re((?i)\b(?:Switch|Ca|Rt)\s+\d+\s+"([SHR]-[0-9a-f]+)"(?:\s*#\s*"([^"]*)")?)re",
      RE2::Latin1);
  return pattern;
}

/// "4xHDR"; 0 if the text holds no known rate.
Rate infiniband_rate(const std::string& text) {
  static const RE2 pattern(R"((?i)\b(\d{1,2})x([A-Z]DR(?:10)?)\b)", RE2::Latin1);
  // What a lane carries, without its encoding.
  static constexpr auto lanes = std::to_array<Named<double>>({{"SDR", 2},
                                                              {"DDR", 4},
                                                              {"QDR", 8},
                                                              {"FDR10", 10},
                                                              {"FDR", 13.64},
                                                              {"EDR", 25},
                                                              {"HDR", 50},
                                                              {"NDR", 100},
                                                              {"XDR", 200}});
  int width = 0;
  std::string speed;
  if (!RE2::PartialMatch(text, pattern, &width, &speed)) return {};
  const auto* const lane = std::ranges::find(lanes, upper(speed), &Named<double>::name);
  return lane == lanes.end() ? Rate{} : gigabits(width * lane->value);
}

/// Sorts node2 before node10.
std::string in_natural_order(std::string_view name) {
  std::string key;
  while (!name.empty()) {
    const auto digits = std::min(name.find_first_not_of("0123456789"), name.size());
    key += digits > 0 ? fmt::format("{:0>20}", name.substr(0, digits)) : std::string(1, name[0]);
    name.remove_prefix(std::max<std::size_t>(digits, 1));
  }
  return key;
}

class InfinibandImporter {
 public:
  InfinibandImporter(const TextFile& file, Warnings& warnings)
      : file_(file), assumptions_(file.name, warnings) {
    int number = 0;
    for (const std::string_view line : lines_of(file.text)) read_line(trim(line), ++number);
  }

  SwitchGraph read() {
    add_switches();
    for (const auto& [ends, rate] : links_) add_link(ends.first.first, ends.second.first, rate);
    for (const auto& [cable, count] : cables_) {
      graph_.cables.push_back({std::get<0>(cable), std::get<1>(cable), std::get<2>(cable), count});
    }
    if (adapters_.empty()) {
      throw InputError("{}: no adapter is cabled to a switch. Give all that ibnetdiscover prints",
                       file_.name);
    }
    add_hosts();
    report_doubts();
    return std::move(graph_);
  }

 private:
  using End = std::pair<std::string, int>;  ///< a device's id, and its port
  struct Record {
    std::string description;
    bool is_listed = false;
    int index = -1;  ///< of a switch
  };
  struct Adapter {
    std::string id;
    std::string description;
    int leaf;
    Rate rate;
  };

  void read_line(std::string_view line, int number) {
    static const RE2 port(
        R"re((?i)\[(\d{1,4})\][^"]*"([SHR]-[0-9a-f]+)"\[(\d{1,4})\](?:[^"]*"([^"]*)")?(.*))re",
        RE2::Latin1);
    static const RE2 meant_as_data(R"((?i)^(?:\[\d+\]|(?:Switch|Ca|Rt)\s+\d))", RE2::Latin1);
    if (line.starts_with('#')) return;
    const re2::StringPiece text(line.data(), line.size());
    std::string id;
    std::string description;
    std::string rest;
    int own_port = 0;
    int peer_port = 0;
    if (RE2::PartialMatch(text, ib_record_pattern(), &id, &description)) {
      current_ = upper(id);
      records_[current_] = {description, true};
    } else if (!current_.empty() &&
               RE2::PartialMatch(text, port, &own_port, &id, &peer_port, &description, &rest)) {
      const End own{current_, own_port};
      const End peer{upper(id), peer_port};
      records_.try_emplace(peer.first, Record{description});
      Rate& rate = links_[{std::min(own, peer), std::max(own, peer)}];
      rate = std::max(rate, infiniband_rate(rest));
    } else if (RE2::PartialMatch(text, meant_as_data)) {
      throw InputError("{}:{}: {} is no record, and no port of one. Is the file complete?",
                       file_.name, number, quote(line));
    }
  }

  /// "MF0;leaf-1:MQM9700/U1" is leaf-1, and "MF0;core:MCS8500/L01/U1" is core/L01.
  static std::string switch_name(std::string description) {
    static const RE2 model(R"(^MF\d;|:[^/]*|/U1$)", RE2::Latin1);
    RE2::GlobalReplace(&description, model, "");
    std::ranges::replace(description, ' ', '-');
    return description;
  }

  void add_switches() {
    std::multimap<std::string, std::string> ids;
    std::map<std::string, int> uses;
    for (const auto& [id, record] : records_) {
      if (id[0] != 'S') continue;
      const std::string name = switch_name(record.description);
      ids.emplace(in_natural_order(name), id);
      ++uses[name];
    }
    for (const auto& [key, id] : ids) {
      Record& record = records_.at(id);
      record.index = static_cast<int>(graph_.switches.size());
      const std::string name = switch_name(record.description);
      graph_.switches.push_back(name.empty() || uses[name] > 1 ? id : name);
    }
  }

  /// Ids sort adapters before routers, and those before switches.
  void add_link(const std::string& low, const std::string& high, Rate rate) {
    const Record& near = records_.at(low);
    const Record& far = records_.at(high);
    if (contains(lower(near.description), "aggregation node")) {
      assumptions_.say("the switches have SHARP. Assuming that jobs do not use it",
                       "fabric.reduction=true");
    } else if (high[0] != 'S' || low[0] == 'R' || low == high) {
      assumptions_.say("leaving out routers, loops, and cables that reach no switch");
    } else if (low[0] == 'H') {
      adapters_.push_back({low, near.description, far.index, rate});
    } else {
      if (rate == Rate{}) {
        assumptions_.say("a cable states no known rate. Assuming a NIC's", "fabric.bandwidth=RATE");
      }
      ++cables_[{std::min(near.index, far.index), std::max(near.index, far.index), rate}];
    }
  }

  void add_hosts() {
    std::map<std::string, std::set<std::string>> described_as;
    for (const Adapter& adapter : adapters_) described_as[adapter.description].insert(adapter.id);
    std::ranges::stable_sort(adapters_, {},
                             [](const Adapter& one) { return in_natural_order(one.description); });
    std::map<std::string, std::size_t> places;
    int unnamed = 0;
    for (const Adapter& adapter : adapters_) {
      // An adapter keeps its maker's description until its host sets one.
      const auto words = split(adapter.description);
      const bool is_named = !words.empty() &&
                            !contains(lower(adapter.description), "mellanox technologies") &&
                            (words.size() == 1 || described_as[adapter.description].size() == 1);
      unnamed += is_named ? 0 : 1;
      const std::string name = is_named ? std::string(words.front()) : adapter.id;
      const auto [place, is_new] = places.emplace(name, graph_.hosts.size());
      if (is_new) graph_.hosts.push_back({name});
      graph_.hosts[place->second].switches.push_back(adapter.leaf);
    }
    if (unnamed > 0) {
      assumptions_.say(fmt::format("no host is named by {}. Each is taken as a host of its own",
                                   counted(unnamed, "adapter")));
    }
    const int usual = usual_host_cables(graph_);
    std::ranges::stable_partition(graph_.hosts,
                                  [&](const auto& host) { return is_fully_cabled(host, usual); });
    assumptions_.say(fmt::format("a typical host has {}, but a node keeps its own NICs",
                                 counted(usual, "adapter")),
                     fmt::format("nic.count={}", usual));
  }

  void report_doubts() const {
    const auto missing = std::ranges::count_if(records_, [](const auto& entry) {
      return !entry.second.is_listed &&
             !contains(lower(entry.second.description), "aggregation node");
    });
    if (missing > 0) {
      assumptions_.say(fmt::format("cables lead to {} without a record. Is the file complete?",
                                   counted(missing, "device")));
    }
    std::vector<Rate> rates;
    rates.reserve(adapters_.size());
    for (const Adapter& adapter : adapters_) rates.push_back(adapter.rate);
    std::ranges::sort(rates);
    const Rate usual = rates[rates.size() / 2];
    if (usual == Rate{}) return;
    assumptions_.say(
        fmt::format("adapters run at {:g} Gb/s, but a node's NICs keep their own rate, up to the "
                    "fastest cable's",
                    usual.GBps() * 8),
        fmt::format("nic.bandwidth={:g}Gb/s", usual.GBps() * 8));
    const auto is_slow = [&](const Adapter& one) { return one.rate > Rate{} && one.rate < usual; };
    if (const auto slow = std::ranges::find_if(adapters_, is_slow); slow != adapters_.end()) {
      assumptions_.say(
          fmt::format("ignoring the lower rate of {}, such as {} at {:g} Gb/s. Simulate it with {}",
                      counted(std::ranges::count_if(adapters_, is_slow), "adapter"),
                      quote(slow->description), slow->rate.GBps() * 8, flag::degrade));
    }
  }

  const TextFile& file_;
  Assumptions assumptions_;
  std::string current_;
  std::map<std::string, Record> records_;
  std::map<std::pair<End, End>, Rate> links_;
  std::map<std::tuple<int, int, Rate>, int> cables_;
  std::vector<Adapter> adapters_;
  SwitchGraph graph_;
};

Topology read_ibnetdiscover(const TextFile& file, Warnings& warnings) {
  return {
      .description = "Imported from ibnetdiscover",
      .fabric = {.kind = FabricKind::graph, .graph = InfinibandImporter(file, warnings).read()}};
}

bool is_ibnetdiscover(std::string_view text) {
  return RE2::PartialMatch({text.data(), text.size()}, ib_record_pattern());
}

}  // namespace

const Format ibnetdiscover_format{"ibnetdiscover", is_ibnetdiscover, read_ibnetdiscover};

}  // namespace collsim::importers
