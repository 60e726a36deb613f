#include "collsim/simulator/libraries/planner.hpp"

namespace collsim {

std::string_view LibraryOptions::version() const {
  const auto at = library.find('@');
  return at == std::string::npos ? "" : std::string_view(library).substr(at + 1);
}

std::optional<std::string> LibraryOptions::setting(const std::string& variable) const {
  const auto found = settings.find(variable);
  if (found == settings.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

std::vector<NodeRoutes> routes_for(const Communicator& communicator, RoutePolicy policy) {
  std::vector<NodeRoutes> routes;
  for (const Communicator::Layout& layout : communicator.layouts()) {
    const NodeRoutes& added = routes.emplace_back(*layout.graph, layout.gpus, policy);
    // Refuses a GPU without a way out before any planner relies on one.
    for (const int gpu : layout.gpus) {
      if (communicator.site_count() > 1) added.nic_for(gpu, 0);
    }
  }
  return routes;
}

}  // namespace collsim
