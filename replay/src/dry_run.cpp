#include "collsim/replay/dry_run.hpp"

#include <algorithm>
#include <set>

#include <unistd.h>

namespace collsim::replay {

void DryRun::add(const Plan& plan) {
  ranks = plan.trace->ranks;
  calls += std::ssize(plan.calls);
  communicators = std::max(communicators, static_cast<int>(plan.communicators.size()));
  const auto most = std::ranges::max_element(plan.memory);
  if (*most <= memory) return;
  memory = *most;
  fullest_rank = static_cast<int>(most - plan.memory.begin());
}

void DryRun::check_memory(BackendKind backend, std::optional<Bytes> limit) const {
  constexpr Bytes largest_gpu = 288 * GiB;
  const Bytes usual = backend == BackendKind::nccl
                          ? largest_gpu
                          : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / MiB * MiB;
  if (memory <= limit.value_or(usual)) return;
  throw InputError(
      "rank {} needs {} of buffers, past the limit of {}. Use smaller sizes, or state what a rank "
      "has with {}",
      fullest_rank, format_size(memory), format_size(limit.value_or(usual)), flag::memory);
}

std::vector<Probe> sweep_of(const Probe& first, std::span<const Bytes> sizes, int ranks) {
  std::vector<Probe> probes;
  std::set<Bytes> taken;
  for (const Bytes size : sizes) {
    Probe probe = first;
    probe.size = size;
    if (taken.insert(rounded_size(probe, ranks)).second) probes.push_back(std::move(probe));
  }
  return probes;
}

}  // namespace collsim::replay
