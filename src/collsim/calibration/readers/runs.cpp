#include "collsim/calibration/readers/runs.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"

namespace collsim::readers {
namespace {

template <typename Enum>
int code_of(std::optional<Enum> value) {
  return value ? static_cast<int>(*value) : -1;
}

std::string key_of(const Run& run) {
  return fmt::format("{} {} {} {} {} {}\n{}\n{}\n{}\n{}", code_of(run.collective),
                     code_of(run.launch), code_of(run.data_type), run.least_ranks, run.nodes,
                     run.gpus_per_node, run.device, run.library, run.algorithm, run.protocol);
}

}  // namespace

void place_ranks(Run& run, int ranks, int gpus_per_node) {
  run.least_ranks = run.most_ranks = ranks;
  run.gpus_per_node = std::min(gpus_per_node, ranks);
  run.nodes = ranks / run.gpus_per_node;
  if (ranks % run.gpus_per_node != 0) {
    throw InputError("{} ranks do not fill nodes of {}. Correct one of the two", ranks,
                     gpus_per_node);
  }
}

void RunCollector::add(Run conditions, const Sample& sample) {
  const auto [entry, is_new] = index_of_conditions_.emplace(key_of(conditions), runs_.size());
  if (is_new) {
    conditions.where = {file_, sample.line};
    runs_.push_back(std::move(conditions));
  }
  runs_[entry->second].samples.push_back(sample);
}

}  // namespace collsim::readers
