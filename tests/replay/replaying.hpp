#pragma once

#include <fstream>

#include <sys/wait.h>

#include "collsim/replay/protocol/channel.hpp"
#include "collsim/replay/result.hpp"
#include "support.hpp"

namespace collsim::replay {

struct ShellResult {
  int status;
  std::string out;
  std::string err;
  Seconds time;
};

inline void PrintTo(const ShellResult& result, std::ostream* stream) {
  *stream << "exit " << result.status << "\n" << result.out << result.err;
}

template <typename... Parts>
// NOLINTNEXTLINE(readability-identifier-naming): as gMock names matchers
auto Exits(int status, const Parts&... parts) {
  using namespace ::testing;
  return AllOf(Field("status", &ShellResult::status, status),
               Field("err", &ShellResult::err, AllOf(_, HasSubstr(parts)...)));
}

/// Runs the real program, in a folder of the test's own.
class Replaying : public ::testing::Test {
 protected:
  void SetUp() override {
    folder = ::testing::TempDir() + "collsim-replay-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  /// $COLLSIM is the program, $DOUBLES the faulty backends, and $TRACE a trace with subgroups.
  ShellResult shell(const std::string& line) const {
    write_file(folder + "/line",
               fmt::format("cd '{}'; COLLSIM='{}'; DOUBLES='{}'; TRACE='{}'\n{{ {}\n}} >out 2>err",
                           folder, COLLSIM_PROGRAM, COLLSIM_DOUBLES,
                           source_path("tests/replay/subgroups.json"), line));
    const Seconds start = now();
    const int raw = std::system(fmt::format("bash '{}/line'", folder).c_str());
    return {WEXITSTATUS(raw), text_of("out"), text_of("err"), now() - start};
  }

  std::string text_of(const std::string& name) const {
    return read_text_file(folder + "/" + name).text;
  }
  ReplayResult saved() const { return read_result(read_text_file(folder + "/result.json")); }

  static bool has_double(std::string_view backend) {
    return std::filesystem::exists(fmt::format("{}/collsim-replay-{}", COLLSIM_DOUBLES, backend));
  }

  std::string folder;
};

/// Every collective at a size below one element for each rank and at an odd one past the period
/// of the checked data; then every type, and no bytes at all.
inline std::vector<Probe> every_kind_of_probe() {
  using enum Collective;
  std::vector<Probe> probes;
  const Probe quick{.root = 2, .repetitions = 1, .warmups = 1, .iterations = 2};
  for (const Collective collective : {all_reduce, all_gather, reduce_scatter, broadcast, reduce,
                                      alltoall, sendrecv, gather, scatter, send}) {
    for (const Bytes size : {4, 140'004}) {
      probes.push_back(quick);
      probes.back().collective = collective;
      probes.back().size = size;
    }
  }
  using enum DataType;
  for (const DataType type : {int8, int32, int64, float8, float16, bfloat16, float64}) {
    probes.push_back(quick);
    probes.back().size = 1000;
    probes.back().data_type = type;
  }
  probes.push_back(quick);
  return probes;
}

inline constexpr std::string_view opposite_order_trace = R"({
  "format": "collsim-trace", "version": 1, "ranks": 2, "groups": {"a": "0-1", "b": "0-1"},
  "programs": [
    {"ranks": 0, "operations": [{"op": "all_reduce", "group": "a", "size": 8},
                                {"op": "all_reduce", "group": "b", "size": 8}]},
    {"ranks": 1, "operations": [{"op": "all_reduce", "group": "b", "size": 8},
                                {"op": "all_reduce", "group": "a", "size": 8}]}]})";

}  // namespace collsim::replay
