#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "readers/formats.hpp"
#include "readers/pytorch/kineto/gloo_events.hpp"
#include "readers/pytorch/kineto/step_builder.hpp"

namespace collsim::traces {
namespace {

bool is_kineto(const TraceFile& file) {
  // Other programs write Chrome traces too, this one among them.
  static const RE2 own_mark(
      R"re("schemaVersion"|"distributedInfo"|"cat"\s*:\s*"(kernel|cpu_op|cuda_runtime)")re",
      RE2::Latin1);
  const std::string_view head = file.head();
  return trim(head).starts_with('{') && RE2::PartialMatch(head, own_mark) &&
         (contains(head, R"("traceEvents")") || contains(head, R"("deviceProperties")"));
}

Recording read_kineto(TraceFile& file) {
  profiler::Events events = profiler::read_events(file);
  const bool is_on_cpus = events.gloo_calls > 0 && events.work.empty() && events.spans.empty() &&
                          events.nccl_version.empty();
  if (is_on_cpus) {
    profiler::add_gloo_events(file, events);
  } else if (events.gloo_calls > 0) {
    events.notes["calls through Gloo, kept as host time"] = events.gloo_calls;
  }
  Recording recording = profiler::build_step(events);
  recording.device = events.device;
  recording.world_size = events.world_size;
  if (!events.nccl_version.empty()) recording.library = "nccl@" + events.nccl_version;
  recording.notes.insert(events.notes.begin(), events.notes.end());
  recording.lacks_device = events.work.empty();
  if (recording.lacks_device) ++recording.notes["files without GPU activity, and so without calls"];
  if (!is_on_cpus && events.waits.empty() && events.streams.size() > 1) {
    ++recording.notes["files without cuda_sync events, whose waits between streams are inferred"];
  }
  RecordedRank& rank = recording.ranks.front();
  rank.rank = events.rank;
  rank.host = events.host;
  rank.program.operations.shrink_to_fit();
  return recording;
}

}  // namespace

const Format kineto{"kineto", is_kineto, read_kineto};

}  // namespace collsim::traces
