#include "collsim/simulator/libraries/nccl/selection.hpp"

#include <algorithm>
#include <bit>

#include "collsim/simulator/libraries/nccl/aws_tuner.hpp"

namespace collsim::nccl {
namespace {

using enum Algorithm;
using enum Protocol;

bool serves(Algorithm algorithm, Collective collective) {
  const bool gathers =
      collective == Collective::all_gather || collective == Collective::reduce_scatter;
  if (algorithm == ring) return true;
  if (algorithm == pat) return gathers;
  return collective == Collective::all_reduce || (algorithm == nvls && gathers);
}

int first_release_of(Algorithm algorithm) {
  constexpr std::array<int, algorithm_count> releases{4, 4, 9, 6, 17, 18, 23};
  return releases[static_cast<int>(algorithm)];
}

std::string label(Choice choice) {
  return fmt::format("{}/{}", algorithm_names().name_of(choice.algorithm),
                     protocol_names().name_of(choice.protocol));
}

}  // namespace

Selector::Selector(const Rules& rules, const Settings& settings, const Channels& channels,
                   const LibraryOptions& options)
    : rules_(rules),
      settings_(settings),
      channels_(channels),
      model_(rules, channels),
      ranks_(channels.communicator().ranks()),
      nodes_(channels.communicator().site_count()) {
  if (!options.algorithm.empty()) forced_algorithm_ = algorithm_names().parse(options.algorithm);
  if (!options.protocol.empty()) forced_protocol_ = protocol_names().parse(options.protocol);
}

std::string Selector::collnet_obstacle() const {
  if (nodes_ == 1) return "it needs several nodes";
  if (!channels_.communicator().cluster().topology().fabric.reduction) {
    return "the fabric's switches cannot reduce (--set fabric.reduction=true says that they can)";
  }
  if (ranks_ > 8 * nodes_) return "it serves at most 8 GPUs in a node";
  const bool asked_for = forced_algorithm_ == collnet_chain ||
                         forced_algorithm_ == collnet_direct || forced_algorithm_ == nvls;
  return settings_.collnet || asked_for ? "" : "NCCL_COLLNET_ENABLE is not set";
}

std::string Selector::nvls_obstacle(const Call& call, Algorithm algorithm) const {
  if (!settings_.nvls) return "NCCL_NVLS_ENABLE is 0";
  if (channels_.nvls().count < 2)
    return "it needs two or more Hopper or newer GPUs on an NVSwitch, each with a NIC if there are "
           "several nodes";
  if (reduces(call.collective) && size_of(call.data_type) == 1)
    return "NVSwitches do not reduce 8-bit types";
  if (algorithm == nvls_tree) return nodes_ > 1 ? "" : "it needs several nodes";
  if (call.collective != Collective::all_reduce) {
    if (nodes_ > 1) return "across nodes it is modelled for all_reduce alone";
    if (ranks_ > channels_.heads()) return "it needs every rank to be a head";
  }
  const std::string across = nodes_ > 1 ? collnet_obstacle() : "";
  return across.empty() ? "" : "across nodes it needs CollNet, and " + across;
}

std::string Selector::obstacle(const Call& call, Algorithm algorithm) const {
  if (!serves(algorithm, call.collective)) return "NCCL has no such algorithm for this collective";
  if (!rules_.since(first_release_of(algorithm)))
    return fmt::format("it came with NCCL 2.{}", first_release_of(algorithm));
  if (algorithm == nvls || algorithm == nvls_tree) return nvls_obstacle(call, algorithm);
  if (algorithm == pat && !settings_.pat) return "NCCL_PAT_ENABLE is 0";
  if (algorithm == pat && ranks_ != nodes_) return "it needs one GPU in each node";
  if (algorithm == collnet_direct && !channels_.first_node().has_nvswitch())
    return "it needs an NVSwitch";
  return algorithm == collnet_chain || algorithm == collnet_direct ? collnet_obstacle() : "";
}

std::string Selector::obstacle(Collective collective, Protocol protocol) const {
  if (protocol == ll128 && !rules_.since(5)) return "it came with NCCL 2.5";
  if (protocol == simple ||
      settings_.protocols.allows(collective, static_cast<int>(protocol)).value_or(false))
    return "";
  if (settings_.plugin_forces_simple) {
    return "the AWS plugin allows only Simple on this EFA (--set NCCL_PROTO=... overrides it)";
  }
  if (protocol == ll) return "";
  const BelievedNode& node = channels_.first_node();
  const bool hopper = node.generation() >= Generation::hopper && rules_.since(17);
  const auto is_near = [&](const Agreed& graph) {
    return graph.terms.type_intra <= (rules_.since(18) ? PathType::nvb : PathType::nvl) &&
           graph.terms.type_inter <= (hopper ? PathType::pxn : PathType::pxb);
  };
  const bool too_old = node.capability() > 0 && node.capability() < 70;
  if (!too_old && is_near(channels_.ring()) && is_near(channels_.tree())) return "";
  return "NCCL trusts it only on NVLink with NICs beside the GPUs (--set NCCL_PROTO=LL128 "
         "overrides that)";
}

std::vector<Choice> Selector::possible(const Call& call) const {
  std::vector<Choice> choices;
  for (int a = 0; a < algorithm_count; ++a) {
    const auto algorithm = static_cast<Algorithm>(a);
    if (!serves(algorithm, call.collective) || !obstacle(call, algorithm).empty()) continue;
    for (const Protocol protocol : {ll, ll128, simple}) {
      if (protocol != simple && algorithm != ring && algorithm != tree) continue;
      if (obstacle(call.collective, protocol).empty()) choices.push_back({algorithm, protocol});
    }
  }
  return choices;
}

std::vector<Choice> Selector::allowed(const Call& call, std::string& note) const {
  const auto refuse = [&](std::string_view what, std::string_view flag, const std::string& why) {
    if (why.empty()) return;
    throw InputError("{} cannot run {} here: {}. Change or drop {}", what, name_of(call.collective),
                     why, flag);
  };
  if (forced_algorithm_)
    refuse(algorithm_names().name_of(*forced_algorithm_), "--algorithm",
           obstacle(call, *forced_algorithm_));
  if (forced_protocol_)
    refuse(protocol_names().name_of(*forced_protocol_), "--protocol",
           obstacle(call.collective, *forced_protocol_));

  std::vector<Choice> choices = possible(call);
  const std::size_t unrestricted = choices.size();
  std::erase_if(choices, [&](Choice choice) {
    if (forced_protocol_) return choice.protocol != forced_protocol_;
    return !settings_.protocols.allows(call.collective, static_cast<int>(choice.protocol))
                .value_or(true);
  });
  const std::vector<Choice> any_algorithm = choices;
  std::erase_if(choices, [&](Choice choice) {
    if (forced_algorithm_) return choice.algorithm != forced_algorithm_;
    return !settings_.algorithms.allows(call.collective, static_cast<int>(choice.algorithm))
                .value_or(true);
  });
  if (choices.size() < unrestricted) note = ", among those that the settings allow";
  if (choices.empty() && !forced_algorithm_ && !rules_.since(24)) {
    std::ranges::copy_if(any_algorithm, std::back_inserter(choices),
                         [](Choice choice) { return choice.algorithm == ring; });
    note = "; NCCL_ALGO names nothing that can run, and this release then falls back to ring";
  }
  if (choices.empty()) {
    refuse("NCCL", "one of them",
           "no algorithm and protocol are left that the flags, NCCL_ALGO and NCCL_PROTO all allow "
           "(only ring and tree have LL and LL128)");
  }
  return choices;
}

std::optional<Seconds> Selector::estimate(const Call& call, Choice choice) const {
  if (!rules_.since(5)) return std::nullopt;
  return model_.estimate(call.collective, choice, call.buffer(ranks_));
}

Selection Selector::select(const Call& call) const {
  std::string note;
  const std::vector<Choice> choices = allowed(call, note);
  if (choices.size() == 1) return {choices.front(), "it is the only choice" + note};
  if (!rules_.since(5)) return select_by_thresholds(call, choices);
  if (settings_.plugin_tunes) {
    const auto pick =
        aws_tuner_pick(settings_.aws_plugin, call.collective, nodes_, ranks_, call.buffer(ranks_));
    if (pick && std::ranges::find(choices, *pick) != choices.end()) {
      return {*pick, fmt::format("the AWS plugin's tuner picks {} for this size on {} ranks",
                                 label(*pick), ranks_)};
    }
  }
  const Choice best =
      std::ranges::min(choices, {}, [&](Choice choice) { return *estimate(call, choice); });
  return {best, fmt::format("NCCL's own model rates {} fastest{}", label(best), note)};
}

/// NCCL 2.4 has no model, only a size below which it takes a tree, and another for LL.
Selection Selector::select_by_thresholds(const Call& call,
                                         const std::vector<Choice>& choices) const {
  const BelievedNode& node = channels_.first_node();
  const bool nvlink = node.nvlink_speed() > 0;
  const double ring_rate = 5000.0 * (nvlink ? channels_.running() : 1);  // bytes in a microsecond
  const double nvlink_share = nodes_ == 2 ? 1.5 : 0.75;
  const double tree_rate = ring_rate * (nvlink ? nvlink_share : 2.0 / 3);
  const int others = ranks_ / nodes_ - 1;
  const double saved = 6.0 * (ranks_ - 1) -
                       15.0 * (std::bit_width(static_cast<unsigned>(nodes_)) - 1) - 4.0 * others;
  Bytes tree_limit = 0;
  if (nodes_ > 1 && saved > 0) {
    tree_limit = tree_rate > ring_rate
                     ? largest_size
                     : static_cast<Bytes>(saved * ring_rate * tree_rate / (ring_rate - tree_rate));
  }
  tree_limit = settings_.tree_threshold.value_or(tree_limit);

  const Bytes size = call.buffer(ranks_);
  const auto offered = [&](auto member, auto value) {
    return std::ranges::find(choices, value, member) != choices.end();
  };
  const bool takes_tree = offered(&Choice::algorithm, tree) &&
                          (size <= tree_limit || !offered(&Choice::algorithm, ring));
  const bool pipelined =
      call.collective == Collective::broadcast || call.collective == Collective::reduce;
  Bytes ll_limit =
      Bytes{channels_.running()} * 256 * (node.capability() < 70 ? 32 : 64) * (nodes_ > 1 ? 2 : 1);
  if (!pipelined) ll_limit *= takes_tree ? 4 : ranks_;
  ll_limit = settings_.ll_threshold.value_or(ll_limit);
  const bool takes_ll =
      offered(&Choice::protocol, ll) && (size <= ll_limit || !offered(&Choice::protocol, simple));

  std::string trees = "no tree";
  if (offered(&Choice::algorithm, tree) && tree_limit > 0) {
    trees = tree_limit == largest_size ? "a tree at every size"
                                       : "a tree up to " + format_size(tree_limit);
  }
  return {{takes_tree ? tree : ring, takes_ll ? ll : simple},
          fmt::format("here NCCL 2.4 takes {}, and LL up to {}", trees, format_size(ll_limit))};
}

}  // namespace collsim::nccl
