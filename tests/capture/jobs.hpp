#pragma once

#include <cstdio>

#include <fmt/format.h>
#include <sys/wait.h>

#include "collsim/traces/calls.hpp"
#include "collsim/traces/read_trace.hpp"
#include "support.hpp"

namespace collsim {

struct ShellResult {
  int status = 0;
  std::string out;
  std::string err;
};

inline void PrintTo(const ShellResult& result, std::ostream* stream) {
  *stream << "exit " << result.status << "\n" << result.out << result.err;
}

template <typename... Parts>
// NOLINTNEXTLINE(readability-identifier-naming): as gMock names matchers
auto ExitsWith(int status, const Parts&... parts) {
  using namespace ::testing;
  return AllOf(Field("status", &ShellResult::status, status),
               Field("err", &ShellResult::err, AllOf(_, HasSubstr(parts)...)));
}

/// Runs the built programs in a folder of the test's own.
class WithJobs : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = ::testing::TempDir() + "collsim-capture-XXXXXX";
    folder = mkdtemp(pattern.data());
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  static bool is_built(std::string_view program) {
    return std::filesystem::exists(fmt::format("{}/bin/{}", COLLSIM_BUILD_DIR, program));
  }

  ShellResult shell(std::string_view line) const {
    const std::string script = fmt::format(
        "cd '{}' && export PATH='{}/bin':\"$PATH\" OMPI_ALLOW_RUN_AS_ROOT=1 "
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 "
        "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_mpi_yield_when_idle=1 "
        "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_odls_base_sigkill_timeout=0 && "
        "({}) </dev/null >.out 2>.err",
        folder.string(), COLLSIM_BUILD_DIR, line);
    const int status = std::system(script.c_str());
    return {WEXITSTATUS(status), read_text_file(folder / ".out").text,
            read_text_file(folder / ".err").text};
  }

  /// Refuses a trace that is read with a warning.
  Trace read(std::string_view name = "out") const {
    Warnings warnings;
    Trace trace = read_trace(std::array{(folder / name).string()}, "", warnings);
    EXPECT_THAT(warnings, ::testing::IsEmpty());
    return trace;
  }

  std::filesystem::path folder;
};

/// Each call once, as "all_reduce 4000 on 0,1,2,3", "broadcast 80 from 1 on 0,1" or "send 8 0>1".
inline std::vector<std::string> call_lines(const Trace& trace) {
  std::vector<std::string> lines;
  for (const CallSeries& series : list_calls(trace)) {
    const auto& ranks = trace.groups[series.group].communicators[series.communicators.front()];
    for (const TraceCall& call : series.calls) {
      const Bytes size = call.size.value_or(-1);
      if (call.kind == OperationKind::send) {
        lines.push_back(fmt::format("send {} {}>{}", size, ranks[call.from], ranks[call.to]));
      } else if (call.kind == OperationKind::barrier) {
        lines.push_back(fmt::format("barrier on {}", fmt::join(ranks, ",")));
      } else {
        lines.push_back(
            fmt::format("{} {}{} on {}", name_of(call.collective), size,
                        has_root(call.collective) ? fmt::format(" from {}", ranks[call.from]) : "",
                        fmt::join(ranks, ",")));
      }
    }
  }
  return lines;
}

}  // namespace collsim
