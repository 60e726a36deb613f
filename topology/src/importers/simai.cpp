// SimAI's topology is a header, a line of switch ids with the NVSwitches first, and a line for each
// link. GPUs have the lowest ids, and a link from one to a network switch stands for a NIC.

#include <algorithm>

#include "collsim/core/text.hpp"
#include "importers/formats.hpp"
#include "importers/node_builder.hpp"

namespace collsim::importers {
namespace {

constexpr int most_simai_ids = 1 << 22;
constexpr std::size_t most_kinds_of_server = 4096;

std::vector<std::string_view> simai_words(std::string_view line) {
  return split(line.substr(0, line.find('#')), " \t,;\"");
}

/// Five counts, and the GPU's model.
bool is_simai_header(std::string_view line) {
  const auto words = simai_words(line);
  return (words.size() == 5 || words.size() == 6) &&
         std::all_of(words.begin(), words.begin() + 5,
                     [](auto word) { return to_integer(word).has_value(); });
}

class SimaiImporter {
 public:
  SimaiImporter(const TextFile& file, Warnings& warnings)
      : file_(file), assumptions_(file.name, warnings) {}

  Topology read() {
    int number = 0;
    for (const std::string_view line : lines_of(file_.text)) {
      ++number;
      const auto words = simai_words(line);
      if (words.empty() || (header_line_ == 0 && !is_simai_header(line))) continue;
      located({file_.name, number}, [&] {
        if (header_line_ == 0) {
          header_line_ = number;
          read_header(words);
        } else if (switches_read_ < std::ssize(switch_of_)) {
          read_switch_ids(words);
        } else {
          read_link(words);
        }
      });
    }
    located({file_.name, header_line_}, [&] {
      check_counts();
      for (int first = 0; first < gpus_; first += per_server_) add_server(first);
    });
    topology_.description = "Imported from SimAI's topology";
    if (!graph().switches.empty()) topology_.fabric.kind = FabricKind::graph;
    return std::move(topology_);
  }

 private:
  struct GpuLink {
    int to;
    Rate rate;
    Seconds latency;
  };
  static constexpr int unlisted = -2;
  static constexpr int an_nvswitch = -1;

  SwitchGraph& graph() { return topology_.fabric.graph; }

  void read_header(const std::vector<std::string_view>& words) {
    const int total = parse_count(words[0], "the number of GPUs and switches", 1, most_simai_ids);
    per_server_ = parse_count(words[1], "the number of GPUs in a server", 1, 256);
    nvswitches_ = parse_count(words[2], "the number of NVSwitches", 0, total - 1);
    const int others = parse_count(words[3], "the number of switches", 0, total - 1 - nvswitches_);
    links_stated_ = parse_count(words[4], "the number of links", 0, 1 << 30);
    gpus_ = total - nvswitches_ - others;
    switch_of_.assign(nvswitches_ + others, unlisted);
    const GpuPart* part = words.size() > 5 ? gpu_named_in(words[5]) : nullptr;
    model_ = (part != nullptr ? *part : gpu_part("H100")).model;
    if (part == nullptr) {
      assumptions_.say("no known model is stated. Assuming H100 (sm90)", "gpu.model=MODEL");
    }
  }

  int last_id() const { return gpus_ + static_cast<int>(switch_of_.size()) - 1; }

  void read_switch_ids(const std::vector<std::string_view>& words) {
    for (const std::string_view word : words) {
      const int id = parse_count(word, "a switch's id", gpus_, last_id());
      int& index = switch_of_[id - gpus_];
      if (index != unlisted) throw InputError("switch {} is listed twice. List each once", id);
      index = switches_read_++ < nvswitches_ ? an_nvswitch : std::ssize(graph().switches);
      if (index != an_nvswitch) graph().switches.push_back(fmt::format("switch{}", id));
    }
  }

  void read_link(const std::vector<std::string_view>& words) {
    if (words.size() != 4 && words.size() != 5) {
      throw InputError("this is no link. Write it as in 0 16 400Gbps 0.001ms 0");
    }
    const int one = parse_count(words[0], "a link's end", 0, last_id());
    const int other = parse_count(words[1], "a link's end", 0, last_id());
    const int from = std::min(one, other);
    const GpuLink link{std::max(one, other), parse_rate(words[2]), parse_duration(words[3])};
    if (words.size() == 5 && to_number(words[4]) != 0) {
      assumptions_.say("ignoring error rates: no packet is lost in this model");
    }
    ++links_read_;
    if (from == link.to) throw InputError("the link joins {} to itself. Name two ends", from);
    if (from >= gpus_) {
      const int first = switch_of_[from - gpus_];
      const int second = switch_of_[link.to - gpus_];
      if (first == an_nvswitch || second == an_nvswitch) {
        throw InputError("an NVSwitch can be linked only to GPUs. Check the order of the switches");
      }
      graph().cables.push_back({first, second, link.rate, 1, link.latency});
      return;
    }
    const int server = from / per_server_;
    const bool is_scale_up = link.to < gpus_ || switch_of_[link.to - gpus_] == an_nvswitch;
    if (is_scale_up &&
        (link.to < gpus_ ? link.to / per_server_
                         : server_of_.emplace(link.to, server).first->second) != server) {
      throw InputError(
          "this NVLink leaves a server of {}. Give the whole domain as one server in the header",
          counted(per_server_, "GPU"));
    }
    gpu_links_[from].push_back(link);
  }

  void check_counts() const {
    if (header_line_ == 0) {
      throw InputError(
          "no header. Begin with GPUs and switches in all, GPUs in a server, "
          "NVSwitches, switches, links and the GPU's model");
    }
    if (links_read_ < links_stated_) {
      throw InputError("the header says {}, but {} follow. Is the file complete?",
                       counted(links_stated_, "link"), links_read_);
    }
    if (links_read_ > links_stated_) {
      assumptions_.say(fmt::format("reading all {} links, though the header says {}", links_read_,
                                   links_stated_));
    }
    for (int gpu = 0; gpu < gpus_; ++gpu) {
      if (!gpu_links_.contains(gpu)) throw InputError("GPU {} has no link. Add one", gpu);
    }
  }

  void add_server(int first) {
    NodeBuilder node(assumptions_);
    SwitchGraph::Host host{fmt::format("server{}", first / per_server_)};
    std::vector<int> gpus(std::min(per_server_, gpus_ - first));
    for (int& gpu : gpus) gpu = node.add(DeviceKind::gpu, model_);
    for (int i = 0; i < std::ssize(gpus); ++i) {
      for (const GpuLink& link : gpu_links_.at(first + i)) {
        if (link.to >= gpus_ && switch_of_[link.to - gpus_] != an_nvswitch) {
          node.add_nic_to_gpu(gpus[i], link.rate, link.latency);
          host.switches.push_back(switch_of_[link.to - gpus_]);
          continue;
        }
        const int to = link.to < gpus_ ? gpus[link.to - first] : node.nvswitch();
        node.join_nvlinks(gpus[i], to, link.rate, link.latency);
      }
    }
    if (!host.switches.empty()) {
      graph().hosts.push_back(std::move(host));
    } else if (gpus_ > per_server_ || !graph().switches.empty()) {
      throw InputError("GPUs {} to {} have no link to a network switch. Add one", first,
                       first + gpus.size() - 1);
    }
    NodeType type = node.finish();
    std::vector<NodeType>& types = topology_.node_types;
    if (!types.empty() && types.back().devices == type.devices &&
        types.back().links == type.links) {
      ++types.back().count;
      return;
    }
    if (types.size() == most_kinds_of_server) {
      throw InputError("more than the limit of {} kinds of server", most_kinds_of_server);
    }
    types.push_back(std::move(type));
  }

  const TextFile& file_;
  Assumptions assumptions_;
  int header_line_ = 0;
  int gpus_ = 0;
  int per_server_ = 0;
  int nvswitches_ = 0;
  int switches_read_ = 0;
  int links_stated_ = 0;
  int links_read_ = 0;
  std::string_view model_;
  std::vector<int> switch_of_;    ///< for each id after the GPUs', its index in the fabric
  std::map<int, int> server_of_;  ///< each NVSwitch
  std::map<int, std::vector<GpuLink>> gpu_links_;
  Topology topology_;
};

bool is_simai(std::string_view text) {
  const auto lines = lines_of(text.substr(0, 64 * KiB));
  const auto header = std::ranges::find_if(lines, is_simai_header);
  return header != lines.end() && (contains(lower(text), "bps") || contains(text, "b/s"));
}

}  // namespace

const Format simai_format{"simai", is_simai, [](const TextFile& file, Warnings& warnings) {
                            return SimaiImporter(file, warnings).read();
                          }};

}  // namespace collsim::importers
