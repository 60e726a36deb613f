#include "readers/nccl_tests/overlap.hpp"

#include <algorithm>

namespace collsim::readers {
namespace {

/// Whether `next` is the same job, parted by a line that only looked like another's start.
bool is_continued_by(const Job& job, const Job& next) {
  if (job.has_footer || next.has_banner || next.threads > 0 ||
      (!job.devices.empty() && !next.devices.empty()) || next.rows.empty())
    return false;
  return job.rows.empty() || next.rows.front().sample.size > job.rows.back().sample.size;
}

bool lists_one_of_several_processes(const Job& job) {
  return (job.request.processes > 1 || job.request.hosts > 1) && !job.device_list_is_cut &&
         !job.devices.empty() && std::ssize(job.devices) == job.threads * job.gpus_per_thread;
}

/// Two lists under two lines of parameters, where jobs that take turns have a line before each.
bool follows_other_list(const Job& job, const Job& next) {
  return job.threads > 0 && job.rows.empty() && !job.failure && !job.devices.empty() &&
         next.threads == 0 && !next.has_banner && !next.devices.empty();
}

}  // namespace

int JobTally::unfinished() const {
  return std::max({banners, parameter_lines, device_lists}) - std::max(checks, averages);
}

void mark_overlaps(std::span<Job> jobs, const JobTally& tally) {
  const bool have_all_finished = tally.unfinished() <= 0;
  const bool ran_at_once =
      tally.has_overlap &&
      (have_all_finished || std::ranges::any_of(jobs, lists_one_of_several_processes) ||
       std::ranges::adjacent_find(jobs, follows_other_list) != jobs.end());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    Job& job = jobs[i];
    job.ran_alone = ran_at_once || lists_one_of_several_processes(job);
    if (ran_at_once) job.goes_on_unseen = true;
    if (i + 1 == jobs.size() || !is_continued_by(job, jobs[i + 1])) continue;
    job.goes_on_unseen = true;
    jobs[i + 1].sizes = job.sizes;
    jobs[i + 1].flags.insert(job.flags.begin(), job.flags.end());
  }
}

}  // namespace collsim::readers
