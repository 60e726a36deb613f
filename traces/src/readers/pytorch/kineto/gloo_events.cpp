// A call has two records. An operator such as `c10d::allreduce_` issues it and has its arguments.
// An annotation such as `gloo:all_reduce`, mostly on another thread, has its time.

#include "readers/pytorch/kineto/gloo_events.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "collsim/core/text.hpp"
#include "readers/pytorch/gloo_call.hpp"

namespace collsim::traces::profiler {
namespace {

/// In microseconds. Python takes less than this between two operators.
constexpr double shortest_gloo_wait = 200;

struct GlooOperator : Span {
  std::string name;
  std::string thread;
  std::vector<OperatorArgument> arguments;
  std::optional<DataType> type;
  std::optional<Span> run;
};

struct GlooRun : Span {
  std::string name;
  std::optional<DataType> type;
};

struct GlooThread {
  /// When it was seen at work. Once sorted, each end is the latest so far.
  std::vector<Span> busy;
  std::vector<double> uses;  ///< when it was sure to need an earlier call's result
};

std::int64_t elements_in_shape(JsonElement shape) {
  std::int64_t count = 1;
  for (const JsonElement length : items_of(shape)) {
    count = checked_size(integer_of(length).value_or(-1), count);
  }
  return count;
}

std::optional<DataType> tensor_type_of(JsonElement name) {
  return name.is_string() ? torch_data_type(name.get_string()) : std::nullopt;
}

std::optional<DataType> first_tensor_type(JsonElement args) {
  const std::vector<JsonElement> types = items_of(member_of(args, "Input type"));
  return types.empty() ? std::nullopt : tensor_type_of(types.front());
}

std::vector<OperatorArgument> profiled_arguments(JsonElement args) {
  const std::vector<JsonElement> shapes = items_of(member_of(args, "Input Dims"));
  const std::vector<JsonElement> types = items_of(member_of(args, "Input type"));
  const std::vector<JsonElement> values = items_of(member_of(args, "Concrete Inputs"));
  std::vector<OperatorArgument> arguments(std::min(shapes.size(), types.size()));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (tensor_type_of(types[i])) {
      arguments[i].elements = {elements_in_shape(shapes[i])};
    } else {
      for (const JsonElement shape : items_of(shapes[i])) {
        arguments[i].elements.push_back(elements_in_shape(shape));
      }
    }
    if (i >= values.size() || !values[i].is_string()) continue;
    for (const std::string_view piece : split(values[i].get_string(), "[], ")) {
      if (const auto number = to_integer(piece)) arguments[i].numbers.push_back(*number);
    }
  }
  return arguments;
}

/// What an operator and its annotation have in common. Gloo runs a reduce-scatter as all-reduces.
std::pair<OperationKind, Collective> gloo_kind_of(std::string_view name) {
  const TorchCall call = torch_call_named(name).value();
  return {call.kind,
          call.collective == Collective::reduce_scatter ? Collective::all_reduce : call.collective};
}

class GlooReader {
 public:
  GlooReader(TraceFile& file, Events& events) : events_(events) {
    JsonText(file).for_each_member(
        [](std::string_view, const JsonText&) {}, "traceEvents",
        [&](const JsonText& text) { text.read([&](JsonElement event) { read_event(event); }); });
    std::ranges::stable_sort(operators_, {}, &Span::start);
    std::ranges::stable_sort(runs_, {}, &Span::start);
    for (auto& [name, thread] : threads_) {
      std::ranges::sort(thread.uses);
      std::ranges::sort(thread.busy, {}, &Span::start);
      double latest = 0;
      for (Span& span : thread.busy) span.end = latest = std::max(latest, span.end);
    }
  }

  void add_calls(const std::string& path) {
    match_runs();
    const RecordedGroup group = only_gloo_group(path, events_.groups, events_.world_size);
    for (const GlooOperator& one : operators_) {
      if (one.run) {
        add_call(one, located({path}, [&] {
                   return c10d_call(one.name, one.arguments, one.type, group).value();
                 }));
      } else {
        ++events_.notes["calls through Gloo that outlast the profile, left out"];
      }
    }
    std::ranges::stable_sort(events_.work, {}, &Span::start);
    std::ranges::stable_sort(
        events_.calls, {}, [](const RuntimeCall& call) { return std::pair(call.start, call.end); });
  }

 private:
  void read_event(JsonElement event) {
    if (string_in(event, "ph") != "X") return;
    const std::string name(string_in(event, "name"));
    const JsonElement args = member_of(event, "args").value_or(event);
    if (name.starts_with("gloo:") && torch_call_named(name)) {
      runs_.push_back({span_of(event), name, first_tensor_type(args)});
    }
    if (string_in(event, "cat") != "cpu_op") return;
    const Span span = span_of(event);
    const std::string id = id_in(event, "tid");
    GlooThread& thread = threads_[id];
    const bool issues = name.starts_with("c10d::") && torch_call_named(name);
    if (issues) {
      // A monitored barrier runs within its operator, as sends and receives.
      operators_.push_back({span, name, id, profiled_arguments(args), first_tensor_type(args),
                            contains(name, "monitored") ? std::optional(span) : std::nullopt});
    }
    if (issues || name.starts_with("aten::")) {
      thread.busy.push_back(span);
    } else {
      // The others may hold a wait.
      thread.busy.insert(thread.busy.end(), {{span.start, span.start}, {span.end, span.end}});
    }
    if (name.ends_with("copy_bucket_to_grad")) thread.uses.push_back(span.start);
    if (name.ends_with("wait_tensor")) thread.uses.push_back(span.end);
  }

  /// Gloo takes calls from its queue in order. A run that no call awaits is one more of those that
  /// a reduce-scatter is made of.
  void match_runs() {
    std::map<std::pair<OperationKind, Collective>, std::deque<GlooOperator*>> queued;
    GlooOperator* scattering = nullptr;
    auto next = operators_.begin();
    for (const GlooRun& run : runs_) {
      for (; next != operators_.end() && next->start <= run.start; ++next) {
        if (!next->run) queued[gloo_kind_of(next->name)].push_back(&*next);
      }
      std::deque<GlooOperator*>& queue = queued[gloo_kind_of(run.name)];
      if (!queue.empty()) {
        GlooOperator& one = *queue.front();
        queue.pop_front();
        one.run = run;
        if (!one.type) one.type = run.type;
        if (contains(one.name, "reduce_scatter")) scattering = &one;
      } else if (scattering != nullptr && run.name == "gloo:all_reduce") {
        scattering->run->end = std::max(scattering->run->end, run.end);
      }
    }
  }

  static int index_in(std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    return static_cast<int>(std::ranges::find(names, name) - names.begin());
  }

  /// Gloo's two threads may run two collectives at once. On one stream they share that time.
  void add_call(const GlooOperator& one, const TorchCall& call) {
    const int stream = index_in(
        events_.streams, call.is_pairwise() ? fmt::format("{} {}", one.name, call.peer.value_or(-1))
                                            : std::string("gloo"));
    double& free = stream_ends_[stream];
    Span run{std::max(one.run->start, free), std::max(one.run->end, free)};
    if (!call.is_pairwise()) run.end = true_end(threads_.at(one.thread), run);
    free = run.end;
    const int thread = index_in(events_.threads, "thread " + one.thread);
    const std::int64_t launch = 2 * std::ssize(events_.stated);
    events_.calls.push_back({{one.start, one.start}, thread, CallRole::other, launch});
    DeviceWork work{run, one.name, stream, launch, /*is_nccl=*/true};
    work.stated = static_cast<int>(events_.stated.size());
    events_.work.push_back(std::move(work));
    events_.stated.push_back(call);
    ++events_.notes[std::string(gloo_note)];
    if (const auto wait = wait_for(one, run.end)) {
      events_.calls.push_back({*wait, thread, CallRole::stream_sync, launch + 1});
      events_.waits[launch + 1] = {std::nullopt, stream, launch + 1};
    }
  }

  /// Gloo wakes the waiting thread before it closes the annotation, and may lose its core in
  /// between. So a call is over once a thread that was idle for most of it goes on.
  static double true_end(const GlooThread& thread, Span run) {
    const double least = std::max((run.end - run.start) / 2, shortest_gloo_wait);
    for (auto next = std::ranges::upper_bound(thread.busy, run.start, {}, &Span::start);
         next != thread.busy.end() && next->start < run.end; ++next) {
      if (next->start - std::max(next[-1].end, run.start) > least) return next->start;
    }
    return run.end;
  }

  /// No event marks a wait. It shows as a thread that does nothing until the call ends.
  std::optional<Span> wait_for(const GlooOperator& one, double end) const {
    const GlooThread& thread = threads_.at(one.thread);
    const auto next = std::ranges::lower_bound(thread.busy, end, {}, &Span::start);
    const double seen = next == thread.busy.begin() ? one.end : next[-1].end;
    if (seen <= one.end || end - seen > shortest_gloo_wait) {
      const double start =
          std::max(contains(one.name, "monitored") ? one.start : seen,
                   std::nextafter(one.start, std::numeric_limits<double>::infinity()));
      return Span{start, std::max(start, end)};
    }
    const auto use = std::ranges::upper_bound(thread.uses, end);
    return use == thread.uses.end() ? std::nullopt : std::optional(Span{*use, *use});
  }

  Events& events_;
  std::vector<GlooOperator> operators_;
  std::vector<GlooRun> runs_;
  std::map<std::string, GlooThread> threads_;
  std::map<int, double> stream_ends_;
};

}  // namespace

void add_gloo_events(TraceFile& file, Events& events) {
  GlooReader(file, events).add_calls(file.path);
}

}  // namespace collsim::traces::profiler
