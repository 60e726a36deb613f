#include "readers/pytorch/kineto/kernel_calls.hpp"

#include <algorithm>

namespace collsim::traces::profiler {
namespace {

auto first_span_after(const Events& events, int thread, double time) {
  return std::ranges::upper_bound(
      events.spans, std::pair(thread, time), {},
      [](const CallSpan& span) { return std::pair(span.thread, span.start); });
}

/// Batched sends and receives are recorded one by one, and then launched as one kernel.
std::vector<TorchCall> batch_before(const Events& events, const RuntimeCall& launch,
                                    double previous, bool is_annotation) {
  std::vector<TorchCall> batch;
  const auto end = first_span_after(events, launch.thread, launch.start);
  for (auto span = first_span_after(events, launch.thread, previous); span < end; ++span) {
    if (span->is_annotation == is_annotation && span->call.is_pairwise())
      batch.push_back(span->call);
  }
  return batch;
}

/// Tries the sources in the order of how much they say. A kernel's name comes last: one that is
/// named SendRecv may run anything.
std::vector<TorchCall> described_calls(const Events& events, const DeviceWork& kernel,
                                       const RuntimeCall* launch, double previous) {
  const auto from_host = [&](bool is_annotation) -> std::vector<TorchCall> {
    if (launch == nullptr) return {};
    const CallSpan* span = span_around(events, *launch, is_annotation);
    if (span != nullptr && !span->call.is_pairwise()) return {span->call};
    return batch_before(events, *launch, previous, is_annotation);
  };
  if (auto calls = from_host(false); !calls.empty()) return calls;
  if (kernel.stated >= 0) return {events.stated[kernel.stated]};
  if (auto calls = from_host(true); !calls.empty()) return calls;
  const auto named = torch_call_named(kernel.name);
  return named ? std::vector{*named} : std::vector<TorchCall>{};
}

/// Whether the other end is known now.
bool find_peer(TorchCall& call, int rank) {
  const std::vector<int>& ranks = call.group.ranks;
  if (!call.peer && ranks.size() == 2) call.peer = ranks[0] == rank ? 1 : 0;
  // An annotation counts within its group, which is everyone only if it counts this rank right.
  return call.peer && (call.group.size > 0 || call.group.place == rank);
}

}  // namespace

const CallSpan* span_around(const Events& events, const RuntimeCall& call, bool is_annotation) {
  constexpr int deepest_nesting = 6;
  auto span = first_span_after(events, call.thread, call.start);
  for (int depth = 0; depth < deepest_nesting && span != events.spans.begin(); ++depth) {
    --span;
    if (span->thread != call.thread) break;
    if (span->is_annotation == is_annotation && span->end >= call.start) return &*span;
  }
  return nullptr;
}

std::vector<TorchCall> calls_of_kernel(const Events& events, const DeviceWork& kernel,
                                       const RuntimeCall* launch, double previous) {
  std::vector<TorchCall> calls = described_calls(events, kernel, launch, previous);
  for (TorchCall& call : calls) {
    const auto listed = events.groups.find(call.group.name);
    if (call.group.ranks.empty() && !call.group.name.empty() && listed != events.groups.end()) {
      call.group = listed->second;
    }
    if (call.is_pairwise() && !find_peer(call, events.rank)) return {};
    call.group.place = -1;
  }
  return calls;
}

}  // namespace collsim::traces::profiler
