// Three shifts by copy engine, on two nodes: of a rank's own chunk, and then of its partner's in
// two parts, as they come over the network. In 3 (g - 1) rounds it sends 2 (g - 1) c within the
// node, and c to the partner.

#include "libraries/mscclpp/kernels.hpp"
#include "libraries/mscclpp/stages.hpp"

namespace collsim::mscclpp {

void all_gather2(Grid& grid) {
  all_gather_in_stages(grid, shift_copies(grid));
}

}  // namespace collsim::mscclpp
