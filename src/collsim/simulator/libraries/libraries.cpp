#include "collsim/simulator/libraries/libraries.hpp"

#include "collsim/simulator/libraries/mscclpp/mscclpp_planner.hpp"
#include "collsim/simulator/libraries/nccl/nccl_planner.hpp"

namespace collsim {

std::unique_ptr<Planner> make_planner(const Communicator& communicator,
                                      const LibraryOptions& options, Warnings& warnings) {
  using Factory = decltype(&make_planner);
  static const NameTable<Factory> libraries("library", {
                                                           {"nccl", make_nccl_planner},
                                                           {"rccl", make_rccl_planner},
                                                           {"mscclpp", make_mscclpp_planner},
                                                       });
  return libraries.parse(options.name())(communicator, options, warnings);
}

std::string usual_library(const Cluster& cluster) {
  const NodeGraph& graph = *cluster.islands().front().graph;
  const std::string& model = graph.devices()[graph.gpus().front()].model;
  if (model.starts_with("gfx")) return "rccl";
  return model.starts_with("ascend") ? "hccl" : "nccl";
}

}  // namespace collsim
