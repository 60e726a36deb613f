// SimAI's workloads: the layers that every rank runs forward, and then backward.

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/traces/job_size.hpp"
#include "readers/formats.hpp"
#include "readers/megatron_groups.hpp"
#include "readers/record_values.hpp"

namespace collsim::traces {
namespace simai_reader {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view tensor_key = "model_parallel_NPU_group";
constexpr int most_layers = 1'000'000;

bool names_tensor_key(std::string_view text) {
  return contains(lower(text), lower(tensor_key));
}

/// The first word of a workload that has no tensor-parallel groups: every call spans all ranks.
const std::string plain_policies =
    "MICRO|DATA|MODEL|DISTRIBUTED_INFERENCE|HYBRID_DLRM(?:_ENHANCED)?";
/// These divide the ranks by the dimensions of ASTRA-sim's network.
const std::string network_policies = "HYBRID_(?:DATA_MODEL|MODEL_DATA|CUSTOMIZED)";

bool is_header(std::string_view line) {
  static const RE2 policy("(?i)^\\s*(?:" + plain_policies + "|" + network_policies +
                          R"()(?:\s*$|\s+\d|\s+\w+:))");
  return names_tensor_key(line) || RE2::PartialMatch(line, policy);
}

struct Phase {
  Seconds compute{};
  std::optional<Operation> call;
};

struct Layer {
  std::string name;
  Phase forward;
  Phase input_gradient;
  Phase weight_gradient;
  Seconds update{};  ///< follows each of its collectives
};

/// The words of the first line, without their colons.
class Header {
 public:
  explicit Header(std::string_view line) : words_(split(line, " \t:")) {}

  std::string policy() const { return upper(words_.front()); }

  std::optional<int> count(std::string_view key) const {
    const Words values = after(key);
    if (values.empty()) return std::nullopt;
    return parse_count(values.front(), key, 1, most_trace_ranks);
  }

  /// A number of layers, and then their indices.
  std::set<int> layers(std::string_view key) const {
    const Words values = after(key);
    std::set<int> indices;
    if (values.empty()) return indices;
    const int listed = parse_count(values.front(), key, 0, static_cast<int>(values.size()) - 1);
    for (int i = 1; i <= listed; ++i) indices.insert(parse_count(values[i], key, 0, most_layers));
    return indices;
  }

 private:
  Words after(std::string_view key) const {
    const auto found = std::ranges::find(words_, folded(key), folded);
    return found == words_.end() ? Words{} : Words(found + 1, words_.end());
  }

  Words words_;
};

Seconds nanoseconds_in(std::string_view word) {
  if (const auto count = to_number(word)) return checked_time(*count, Seconds(1e-9));
  throw InputError("{} is not a time. Write a number of nanoseconds", quote(word));
}

class Workload {
 public:
  Workload(const Header& header, Recording& recording)
      : recording_(recording),
        trace_(recording.whole.emplace()),
        policy_(header.count(tensor_key) ? "" : header.policy()),
        groups_(groups_of(header)),
        checkpoints_(header.layers("checkpoints")),
        recomputing_(header.layers("checkpoint_initiates")) {}

  void read_layer(const Words& words) {
    constexpr std::size_t columns = 12;
    if (words.size() != columns) {
      throw InputError(
          "the layer has {}, not {}. Give its name, -1, three times a time, a collective "
          "and a size, and an update time",
          counted(std::ssize(words), "column"), columns);
    }
    const std::span<const std::string_view> all(words);
    layers_.push_back({printable(words[0]), phase_of(all.subspan(2), Parallelism::tp),
                       phase_of(all.subspan(5), Parallelism::tp),
                       phase_of(all.subspan(8), Parallelism::dp), nanoseconds_in(words[11])});
  }

  int layers() const { return static_cast<int>(layers_.size()); }

  /// Only the weight gradients' collectives leave the compute to go on.
  void write_program(const std::string& path) {
    Program& program = trace_.programs.emplace_back(Program{.file = path});
    program.ranks.resize(trace_.ranks);
    std::iota(program.ranks.begin(), program.ranks.end(), 0);
    program.streams = {{"compute"}, {"weight gradients"}};
    if (policy_ == "MICRO") {
      for (const Layer& layer : layers_) {
        for (const Phase& phase : {layer.forward, layer.input_gradient, layer.weight_gradient}) {
          if (phase.call) program.operations.emplace_back(*phase.call).name = layer.name;
        }
      }
      return;
    }
    for (const Layer& layer : layers_) add(layer, layer.forward, 0);
    if (policy_ == "DISTRIBUTED_INFERENCE") return;
    for (int i = layers() - 1; i >= 0; --i) {
      if (recomputing_.contains(i)) recompute_up_to(i);
      add(layers_[i], layers_[i].input_gradient, 0);
      add(layers_[i], layers_[i].weight_gradient, 1);
    }
  }

 private:
  MegatronGroups groups_of(const Header& header) {
    const auto tp = header.count(tensor_key);
    const auto all = header.count("all_gpus");
    if (!tp && RE2::FullMatch(policy_, plain_policies)) {
      constexpr int usual_node = 8;
      if (!all) recording_.notes[std::string(any_size_note)] = 1;
      return {trace_, 1, all.value_or(usual_node), 1, 1};
    }
    if (!tp)
      throw InputError("the header gives no {}, so the groups are unknown. Add it", tensor_key);
    const int pp = header.count("pp").value_or(1);
    const int ep = header.count("ep").value_or(1);
    const std::int64_t replica = std::int64_t{*tp} * pp;
    if (!all && pp == 1) recording_.notes[std::string(any_size_note)] = 1;
    if (!all && pp > 1) {
      ++recording_.notes["workloads without all_gpus, taken to have one replica of the model"];
    }
    if (all && *all % replica != 0) {
      throw InputError("all_gpus is {}, but one replica has {} x {}. Give a multiple of that", *all,
                       *tp, pp);
    }
    if (pp > 1) {
      ++recording_.notes["pipelines whose sends and bubble the workload does not list, left out"];
    }
    MegatronGroups groups(trace_, *tp, all ? static_cast<int>(*all / replica) : ep, pp, ep);
    // `fill_ranks` finds the shape of a replica in these.
    if (!all && *tp > 1) groups.group(Parallelism::tp);
    if (!all && ep > 1) groups.group(Parallelism::ep);
    return groups;
  }

  Phase phase_of(std::span<const std::string_view> words, Parallelism role) {
    Phase phase{nanoseconds_in(words[0])};
    std::string name = upper(words[1]);
    if (name == "NONE") return phase;
    if (!policy_.empty()) role = Parallelism::dp;
    for (const auto& [suffix, experts] :
         {std::pair("_DP_EP", Parallelism::ep_dp), {"_EP", Parallelism::ep}}) {
      if (!name.ends_with(suffix)) continue;
      name.resize(name.rfind(suffix));
      role = experts;
    }
    phase.call = {.kind = OperationKind::collective,
                  .communication = {.group = groups_.group(role),
                                    .collective = collective_names().parse(name),
                                    .size = parse_size(words[2]),
                                    .data_type = DataType::bfloat16}};
    recording_.records[record_name(*phase.call)].add(phase.call->communication.size, std::nullopt);
    return phase;
  }

  void recompute_up_to(int last) {
    const auto checkpoint = checkpoints_.upper_bound(last);
    const int first = checkpoint == checkpoints_.begin() ? 0 : *std::prev(checkpoint);
    for (int i = first; i < last; ++i) add(layers_[i], layers_[i].forward, 0);
    if (std::ssize(trace_.programs.back().operations) > 12 * most_layers) {
      throw InputError("recomputing makes too many operations. Add checkpoints");
    }
  }

  void add(const Layer& layer, const Phase& phase, int stream) {
    std::vector<Operation>& operations = trace_.programs.back().operations;
    const int compute = static_cast<int>(operations.size());
    operations.push_back({.name = layer.name, .duration = phase.compute});
    if (!phase.call) return;
    Operation& call = operations.emplace_back(*phase.call);
    call.name = layer.name;
    call.stream = stream;
    if (stream != 0) call.after = {compute};
    if (layer.update > Seconds{}) {
      operations.push_back({.name = "update", .stream = stream, .duration = layer.update});
    }
  }

  Recording& recording_;
  Trace& trace_;
  std::string policy_;  ///< empty if there are tensor-parallel groups
  MegatronGroups groups_;
  std::set<int> checkpoints_;
  std::set<int> recomputing_;
  std::vector<Layer> layers_;
};

Recording read(TraceFile& file) {
  Recording recording;
  std::optional<Workload> workload;
  std::optional<int> stated;
  Location where{file.path};
  for (const std::string_view line : lines_of(text_of(file))) {
    ++where.line;
    const Words words = split(line);
    if (words.empty() || words.front().starts_with('#')) continue;
    located(where, [&] {
      if (!workload) {
        if (is_header(line)) workload.emplace(Header(line), recording);
      } else if (!stated) {
        stated = parse_count(line, "the number of layers", 1, most_layers);
      } else {
        workload->read_layer(words);
      }
    });
  }
  located(where, [&] {
    if (!stated) {
      throw InputError(
          "not a SimAI workload. Start it with a line that gives {} or MICRO, and one with the "
          "number of "
          "layers",
          tensor_key);
    }
    if (workload->layers() != *stated) {
      throw InputError(
          "the file has {}, but says that it has {}. Copy it again, or correct the number",
          counted(workload->layers(), "layer"), *stated);
    }
    workload->write_program(file.path);
  });
  return recording;
}

bool recognises(const TraceFile& file) {
  static const RE2 start("(?im)^[ \\t]*(?:" + plain_policies + "|" + network_policies +
                             R"()\b.*\s+\d+\s+\S+\s+-?\d+\s+[\d.]+\s+[a-z])",
                         RE2::Latin1);
  const std::string_view head = file.head().substr(0, KiB);
  return names_tensor_key(head) || RE2::PartialMatch(head, start);
}

}  // namespace
}  // namespace simai_reader

const Format simai{"simai", simai_reader::recognises, simai_reader::read};

}  // namespace collsim::traces
