#pragma once

#include "collsim/traces/readers/recording.hpp"
#include "matching/remarks.hpp"

namespace collsim::traces {

/// Gives every recorded rank its number, sorts them by it, and returns how many ranks the job has.
/// `stated_world` is 0 if no file states it.
int number_ranks(std::vector<RecordedRank>& ranks, int stated_world, Remarks& remarks);

/// Finds each communicator's members, and makes the operations refer to the groups that are
/// returned. Sizes of one piece become whole ones.
std::vector<Group> resolve_groups(std::vector<RecordedRank>& ranks, int world, Remarks& remarks);

/// 0 unless every rank names its host, and hosts hold equal runs of ranks.
int gpus_per_host(const std::vector<RecordedRank>& ranks, int world);

}  // namespace collsim::traces
