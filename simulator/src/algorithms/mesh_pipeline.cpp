#include "algorithms/mesh_pipeline.hpp"

#include "algorithms/mesh.hpp"
#include "algorithms/stepped_ring.hpp"

namespace collsim {
namespace {

/// Ends a round with the mesh's work on the pieces of the server so many places back.
void end_with_mesh(const Teams& servers, int places_back, Effect effect) {
  for_each_pair(servers, [&](int from, int to) {
    servers.send_piece(from, to, effect == Effect::reduce ? to : from, -places_back, effect);
  });
  servers.writer().end_round();
}

}  // namespace

void pipeline_reduce_scatter(const Teams& servers, const Teams& rails) {
  end_with_mesh(servers, 1, Effect::reduce);
  rails.writer().repeat(rails.size() - 1, [&](std::int64_t step) {
    pass_along_ring(rails, static_cast<int>(step) + 1, Effect::reduce);
    end_with_mesh(servers, static_cast<int>(step) + 2, Effect::reduce);
  });
}

void pipeline_all_gather(const Teams& servers, const Teams& rails) {
  rails.writer().repeat(rails.size() - 1, [&](std::int64_t step) {
    pass_along_ring(rails, static_cast<int>(step), Effect::copy);
    end_with_mesh(servers, static_cast<int>(step), Effect::copy);
  });
  end_with_mesh(servers, rails.size() - 1, Effect::copy);
}

}  // namespace collsim
