#include "collsim/simulator/libraries/libraries.hpp"

#include <filesystem>

#include "collsim/simulator/libraries/msccl/msccl_planner.hpp"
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
  const Factory make_library_planner = libraries.parse(options.name());
  // No algorithm's name has a dot or a slash. A bare word is a file only if the library refuses it.
  if (options.algorithm.find_first_of("./") == std::string::npos) {
    try {
      return make_library_planner(communicator, options, warnings);
    } catch (const InputError&) {
      std::error_code ignored;
      if (!std::filesystem::is_regular_file(options.algorithm, ignored)) throw;
    }
  }
  return make_msccl_planner(read_text_file(options.algorithm), communicator, options, warnings);
}

std::string usual_library(const Cluster& cluster) {
  const NodeGraph& graph = *cluster.islands().front().graph;
  const std::string& model = graph.devices()[graph.gpus().front()].model;
  if (model.starts_with("gfx")) return "rccl";
  return model.starts_with("ascend") ? "hccl" : "nccl";
}

}  // namespace collsim
