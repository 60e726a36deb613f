#include "libraries/mscclpp/mscclpp_planner.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "collsim/core/text.hpp"
#include "collsim/topology/catalogue.hpp"
#include "libraries/mscclpp/catalogue.hpp"

namespace collsim {
namespace mscclpp {
namespace {

Shape shape_of(const Communicator& communicator) {
  const int ranks = communicator.ranks();
  if (ranks > most_ranks) {
    throw InputError(
        "MSCCL++ connects every pair of ranks, and {} are past the limit of {}. Use "
        "fewer, or another library",
        ranks, most_ranks);
  }
  const Shape shape{communicator.site_count(), ranks / communicator.site_count()};
  for (int rank = 0; rank < ranks; ++rank) {
    if (communicator.binding(rank).site == rank / shape.gpus_per_node) continue;
    throw InputError(
        "MSCCL++'s kernels need as many ranks on every node, numbered node by node. Change the "
        "ranks, or use another library");
  }
  return shape;
}

void check_peer_access(const NodeRoutes& routes) {
  const std::vector<Device>& devices = routes.graph().devices();
  for (const int gpu : routes.gpus()) {
    if (maker_of(devices[gpu]) == Maker::huawei) {
      throw InputError("MSCCL++ does not run on {}. Drop {}, or choose another topology",
                       quote(devices[gpu].model), flag::library);
    }
    for (const int peer : routes.gpus()) {
      if (routes.graph().reach(gpu, peer).type <= PathType::pxb) continue;
      throw InputError(
          "MSCCL++ needs peer access among a node's GPUs, and {} reaches {} only through a CPU or "
          "another GPU. Lower {}, or use another library",
          quote(devices[gpu].name), quote(devices[peer].name), flag::gpus_per_node);
    }
  }
}

void check_rdma(const NodeRoutes& routes) {
  for (const int gpu : routes.gpus()) {
    const Device& nic = routes.graph().devices()[routes.nic_for(gpu, 0)];
    const bool lacks_queues = nic_part(nic.model).interface != NicInterface::verbs;
    if (nic.port.gpudirect && !lacks_queues) continue;
    throw InputError(
        "between nodes MSCCL++ needs InfiniBand's connected queues and GPUDirect RDMA, which {} "
        "({}) does not offer. Use one node, or another library",
        quote(nic.name), printable(nic.model));
  }
}

/// The kernel's name, or nothing to leave the choice open.
std::string kernel_named(std::string_view algorithm) {
  if (algorithm.empty()) return {};
  std::set<std::string> names;
  for (const Kernel& kernel : catalogue()) {
    if (folded(algorithm) == kernel.name() || to_integer(algorithm) == kernel.number) {
      return kernel.name();
    }
    names.insert(kernel.name());
  }
  throw InputError("MSCCL++ has no model of {}. Give one of {}", quote(algorithm),
                   fmt::join(names, ", "));
}

class MscclppPlanner : public Planner {
 public:
  MscclppPlanner(const Communicator& communicator, const LibraryOptions& options)
      : shape_(shape_of(communicator)),
        routes_(routes_for(communicator, {.gpudirect_level = PathType::sys, .pxn = false})),
        kernel_(kernel_named(options.algorithm)),
        protocol_(folded(options.protocol)) {
    if (options.channels > 1) {
      throw InputError(
          "MSCCL++'s kernels fix their thread blocks and use one channel to a peer. Drop {}",
          flag::channels);
    }
    for (const NodeRoutes& routes : routes_) {
      check_peer_access(routes);
      if (shape_.nodes > 1) check_rdma(routes);
    }
  }

  Plan plan(const Call& call) const override {
    const std::vector<const Kernel*> able = able_to_run(call);
    return kernel_.empty() ? plan_default(call, able) : plan_named(call, able);
  }

  std::vector<Plan> alternatives(const Call& call) const override {
    std::vector<Plan> plans;
    for (const Kernel* kernel : able_to_run(call)) plans.push_back(plan_with(*kernel, call, ""));
    return plans;
  }

 private:
  std::vector<const Kernel*> able_to_run(const Call& call) const {
    if (call.pair_sizes) {
      throw InputError("MSCCL++'s alltoall kernels send equal pieces. Use another library");
    }
    std::vector<const Kernel*> able;
    for (const Kernel& kernel : catalogue()) {
      if (kernel.collective != call.collective || !kernel.obstacle(shape_).empty()) continue;
      able.push_back(&kernel);
    }
    if (!able.empty()) return able;
    throw InputError(
        "MSCCL++ cannot run {}: its kernels are for all_gather, all_reduce and alltoall. Use "
        "another library",
        name_of(call.collective));
  }

  bool has_protocol(const Kernel& kernel) const {
    return protocol_.empty() || protocol_ == kernel.protocol;
  }

  static std::string listed(const std::vector<const Kernel*>& kernels) {
    std::set<std::string> names;
    for (const Kernel* kernel : kernels) {
      names.insert(fmt::format("{} ({})", kernel->name(), kernel->protocol));
    }
    return fmt::format("{}", fmt::join(names, ", "));
  }

  Plan plan_named(const Call& call, const std::vector<const Kernel*>& able) const {
    std::string obstacle = "no kernel of that number is modelled for this collective";
    for (const Kernel& kernel : catalogue()) {
      if (kernel.collective != call.collective || kernel.name() != kernel_) continue;
      obstacle = has_protocol(kernel)
                     ? kernel.obstacle(shape_)
                     : fmt::format("its protocol is {}, not {}", kernel.protocol, quote(protocol_));
      if (obstacle.empty()) return plan_with(kernel, call, ", as asked");
    }
    throw InputError("{} cannot run {}: {}. Here MSCCL++ can run {}", kernel_,
                     name_of(call.collective), obstacle, listed(able));
  }

  Plan plan_default(const Call& call, const std::vector<const Kernel*>& able) const {
    for (const Kernel* kernel : able) {
      // Where a protocol is asked for, its kernel runs at any size.
      if (!has_protocol(*kernel) || (protocol_.empty() && call.size > kernel->suits_up_to))
        continue;
      return plan_with(*kernel, call,
                       fmt::format(". MSCCL++ leaves the choice to its caller, and this is the "
                                   "default for {} on {}",
                                   format_size(call.size), counted(shape_.nodes, "node")));
    }
    throw InputError("no kernel runs {} under {}. Here MSCCL++ can run {}",
                     name_of(call.collective), quote(protocol_), listed(able));
  }

  Plan plan_with(const Kernel& kernel, const Call& call, std::string_view why) const {
    return {.algorithm = kernel.name(),
            .protocol = std::string(kernel.protocol),
            .reason = fmt::format("{}{}", kernel.idea, why),
            .schedule = kernel.schedule(call, shape_),
            .wiring = {&routes_}};
  }

  Shape shape_;
  std::vector<NodeRoutes> routes_;
  std::string kernel_;
  std::string protocol_;
};

}  // namespace
}  // namespace mscclpp

std::unique_ptr<Planner> make_mscclpp_planner(const Communicator& communicator,
                                              const LibraryOptions& options, Warnings& warnings) {
  if (!options.version().empty()) {
    warn_once(warnings, "MSCCL++ is modelled at commit 20eca28, whatever version is given");
  }
  return std::make_unique<mscclpp::MscclppPlanner>(communicator, options);
}

}  // namespace collsim
