#pragma once

#include <string>

#include <fmt/core.h>

namespace collsim::format_tests {

/// Writes what PyTorch's profiler would, one event to a line. Times are microseconds after `epoch`.
class KinetoFile {
 public:
  KinetoFile(int rank, int world, double epoch = 0, std::string more_info = "")
      : rank_(rank), world_(world), epoch_(epoch), more_info_(std::move(more_info)) {}

  void event(std::string_view category, std::string_view name, int thread, double start, double end,
             std::string_view args = "") {
    events_ += fmt::format(
        R"({}{{"ph": "X", "cat": "{}", "name": "{}", "pid": 0, "tid": {}, "ts": {}, "dur": {}, "args": {{{}}}}})",
        events_.empty() ? "\n" : ",\n", category, name, thread, epoch_ + start, end - start, args);
  }

  /// Returns its correlation.
  int runtime(std::string_view name, double start, double end, int thread = 1) {
    event("cuda_runtime", name, thread, start, end,
          fmt::format(R"("correlation": {})", ++correlation_));
    return correlation_;
  }

  /// Its launch takes the 5 us after `launch`.
  void kernel(std::string_view name, int stream, double launch, double start, double end,
              const std::string& args = "", int thread = 1) {
    const int correlation = runtime("cudaLaunchKernel", launch, launch + 5, thread);
    event("kernel", name, stream, start, end,
          fmt::format(R"("stream": {}, "correlation": {}{}{})", stream, correlation,
                      args.empty() ? "" : ", ", args));
  }

  /// The metadata of a call of floats in the group "0" of all ranks.
  std::string metadata(std::string_view collective, std::int64_t elements) const {
    return fmt::format(R"("Collective name": "{}", "In msg nelems": {}, "dtype": "Float", )"
                       R"("Process Group Name": "0", "Group size": {})",
                       collective, elements, world_);
  }

  void all_reduce(std::int64_t elements, double start, double end) {
    kernel("ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*)", 20, start - 5, start, end,
           metadata("allreduce", elements));
  }

  void step(double start, double end) { event("user_annotation", "ProfilerStep#3", 1, start, end); }

  std::string text() const {
    return fmt::format(
        R"({{"schemaVersion": 1, "distributedInfo": {{"rank": {}, "world_size": {}{}}}, "traceEvents": [{}]}})",
        rank_, world_, more_info_, events_);
  }

 private:
  int rank_;
  int world_;
  double epoch_;
  std::string more_info_;
  std::string events_;
  int correlation_ = 0;
};

}  // namespace collsim::format_tests
