#include "libraries/mscclpp/catalogue.hpp"

#include <array>

#include "collsim/core/text.hpp"
#include "libraries/mscclpp/kernels.hpp"

namespace collsim::mscclpp {
namespace {

using enum Collective;

// Packets save handshakes and double the bytes, so they are the default only for small calls.
// clang-format off
constexpr auto numbered_kernels = std::to_array<Kernel>({
    {all_gather, 1, all_gather1, "dma", "a shift by copy engine", 1, 1},
    {all_gather, 2, all_gather2, "dma", "shifts that overlap the network", 2, 2},
    {all_gather, 3, all_gather3, "dma", "copies to every peer, queued by the host"},
    {all_reduce, 6, all_reduce6, "ll", "two shots in packets", 1, 1, 2, 512 * KiB},
    {all_reduce, 2, all_reduce2, "ll", "one shot in packets", 1, 2, 1, 128 * KiB},
    {all_reduce, 4, all_reduce4, "simple", "reads from all peers at once", 1, 2, 2},
    {all_reduce, 3, all_reduce3, "dma", "shifts by copy engine", 1, 2},
    {all_reduce, 1, all_reduce1, "dma", "a ring by copy engine"},
    {all_reduce, 5, all_reduce5, "simple", "reads from one peer after another", 1, 1, 2},
    {alltoall, 1, alltoall1, "dma", "a shift by copy engine", 1, 1},
    {alltoall, 0, alltoall0, "dma", "copies to every peer, posted at once"},
});
// clang-format on

}  // namespace

std::span<const Kernel> catalogue() {
  return numbered_kernels;
}

std::string Kernel::name() const {
  return fmt::format("kernel{}", number);
}

std::string Kernel::obstacle(Shape shape) const {
  if (shape.nodes < least_nodes || shape.nodes > most_nodes) {
    return fmt::format("it runs on {} {}, not {}",
                       least_nodes == most_nodes ? "exactly" : "at most",
                       counted(most_nodes, "node"), shape.nodes);
  }
  if (shape.gpus_per_node >= least_gpus_per_node) return {};
  return fmt::format("it needs {} in each node", counted(least_gpus_per_node, "GPU"));
}

TransferList Kernel::schedule(const Call& call, Shape shape) const {
  Grid grid(call, shape);
  run(grid);
  return std::move(grid).finish();
}

}  // namespace collsim::mscclpp
