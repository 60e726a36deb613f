#include "libraries/hccl/hccl_planner.hpp"

#include "collsim/core/text.hpp"
#include "collsim/topology/catalogue.hpp"
#include "libraries/hccl/schedules.hpp"
#include "libraries/hccl/selection.hpp"

namespace collsim {
namespace hccl {
namespace {

class HcclPlanner : public Planner {
 public:
  HcclPlanner(const Communicator& communicator, const LibraryOptions& options, Warnings& warnings)
      : settings_(read_settings(options, warnings)),
        servers_(communicator),
        routes_(routes_for(communicator, {.peer_level = PathType::sys, .pxn = false})) {}

  Plan plan(const Call& call) const override {
    Selection selection = select(servers_, settings_, call);
    Plan plan = plan_with(call, selection.algorithm);
    plan.reason = std::move(selection.reason);
    return plan;
  }

  std::vector<Plan> alternatives(const Call& call) const override {
    std::vector<Plan> plans;
    for (const Algorithm algorithm : possible(servers_, call)) {
      plans.push_back(plan_with(call, algorithm));
    }
    return plans;
  }

 private:
  Plan plan_with(const Call& call, Algorithm algorithm) const {
    Plan plan{.algorithm = std::string(algorithm_names().name_of(algorithm)),
              .protocol = "dma",
              .chunk = pass_size(servers_, settings_.buffer, call, algorithm),
              .schedule = schedule_for(servers_, settings_.buffer, call, algorithm),
              .wiring = {&routes_}};
    // The mesh starts a side stream for each peer, and joins them again.
    if (servers_.width() > 1 && algorithm != Algorithm::direct &&
        algorithm != Algorithm::reduce_broadcast) {
      plan.startup.push_back(Parameter::exchange_setup);
    }
    return plan;
  }

  Settings settings_;
  Servers servers_;
  std::vector<NodeRoutes> routes_;
};

}  // namespace
}  // namespace hccl

std::unique_ptr<Planner> make_hccl_planner(const Communicator& communicator,
                                           const LibraryOptions& options, Warnings& warnings) {
  const std::string& model = communicator.gpu_of(0).model;
  if (maker_of(communicator.gpu_of(0)) != Maker::huawei) {
    throw InputError(
        "HCCL runs only on Ascend NPUs, not on {}. Drop {}, or choose another topology",
        quote(model), flag::library);
  }
  if (model != gpu_part("910B").model) {
    warn_once(warnings, fmt::format("HCCL's rules for the 910B are used for {}", quote(model)));
  }
  return std::make_unique<hccl::HcclPlanner>(communicator, options, warnings);
}

}  // namespace collsim
