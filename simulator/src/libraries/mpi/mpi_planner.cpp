#include "libraries/mpi/mpi_planner.hpp"

#include "collsim/core/mpi_choices.hpp"
#include "collsim/core/text.hpp"
#include "libraries/mpi/schedules.hpp"
#include "libraries/mpi/selection.hpp"

namespace collsim {
namespace mpi {
namespace {

constexpr RoutePolicy from_host_memory{PathType::sys, PathType::sys, /*pxn=*/false};

class MpiPlanner : public Planner {
 public:
  MpiPlanner(const Communicator& communicator, const LibraryOptions& options)
      : ranks_(communicator.ranks()),
        protocol_(communicator.site_count() > 1 ? "tcp" : "shm"),
        routes_(routes_for(communicator, from_host_memory)),
        settings_(options.settings) {
    if (!options.algorithm.empty()) forced_ = algorithm_names().parse(options.algorithm);
    if (!options.protocol.empty() && folded(options.protocol) != protocol_) {
      throw InputError(
          "MPI cannot run {} here: it uses shm on one node, and tcp on several. Drop {}",
          quote(options.protocol), flag::protocol);
    }
    if (options.channels > 1) {
      throw InputError("MPI cannot run {} channels: each rank has one thread. Drop {}",
                       options.channels, flag::channels);
    }
  }

  Plan plan(const Call& call) const override {
    const std::string set = forced_algorithm(settings_, call.collective);
    Selection selection =
        forced_ || set.empty() ? select(call, ranks_, forced_) : select_as_set(call, ranks_, set);
    Plan plan = plan_with(call, selection.algorithm);
    plan.reason = std::move(selection.reason);
    return plan;
  }

  std::vector<Plan> alternatives(const Call& call) const override {
    std::vector<Plan> plans;
    for (const Algorithm algorithm : possible(call, ranks_)) {
      plans.push_back(plan_with(call, algorithm));
    }
    return plans;
  }

 private:
  Plan plan_with(const Call& call, Algorithm algorithm) const {
    return {.algorithm = std::string(algorithm_names().name_of(algorithm)),
            .protocol = protocol_,
            .schedule = schedule_for(call, ranks_, algorithm),
            .wiring = {&routes_},
            .startup = {Parameter::cpu_call_time}};
  }

  int ranks_;
  std::string protocol_;
  std::vector<NodeRoutes> routes_;
  Settings settings_;
  std::optional<Algorithm> forced_;
};

void warn_of_unmodelled(const Communicator& communicator, const LibraryOptions& options,
                        Warnings& warnings) {
  if (!options.version().empty()) {
    warn_once(warnings,
              "MPI's versions are not told apart: the rules are Open MPI 4.1's and 5.0's");
  }
  if (communicator.site_count() == 1) return;
  for (const Communicator::Layout& layout : communicator.layouts()) {
    for (const int nic : layout.graph->nics()) {
      const std::string& model = layout.graph->devices()[nic].model;
      if (model == "tcp") continue;
      warn_once(warnings, fmt::format("MPI's RDMA is not modelled: on {}, each rank's core still "
                                      "copies what it sends and receives",
                                      quote(model)));
    }
  }
}

}  // namespace
}  // namespace mpi

std::unique_ptr<Planner> make_mpi_planner(const Communicator& communicator,
                                          const LibraryOptions& options, Warnings& warnings) {
  mpi::warn_of_unmodelled(communicator, options, warnings);
  return std::make_unique<mpi::MpiPlanner>(communicator, options);
}

}  // namespace collsim
