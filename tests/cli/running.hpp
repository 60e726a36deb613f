#pragma once

#include <sstream>

#include <nlohmann/json.hpp>

#include "collsim/cli/cli.hpp"
#include "support.hpp"

namespace collsim {

struct CommandResult {
  int status;
  std::string out;
  std::string err;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// Runs `line`, split at spaces, with `paths` after it.
inline CommandResult run_command(std::string_view line, std::vector<std::string> paths = {}) {
  const auto words = split(line);
  paths.insert(paths.begin(), words.begin(), words.end());
  std::ostringstream out;
  std::ostringstream err;
  const int status = cli::run(paths, out, err);
  return {status, out.str(), err.str()};
}

/// A path of the running test's own, which holds `text` if there is any.
inline std::string scratch_file(std::string_view name, std::string_view text = {}) {
  const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
  const std::string path = fmt::format("{}collsim-{}-{}-{}", ::testing::TempDir(),
                                       test->test_suite_name(), test->name(), name);
  std::filesystem::remove(path);
  if (!text.empty()) write_file(path, text);
  return path;
}

template <typename... Parts>
// NOLINTNEXTLINE(readability-identifier-naming): as gMock names matchers
auto ExitsWithBadInput(const Parts&... parts) {
  using namespace ::testing;
  return AllOf(Field("status", &CommandResult::status, 2),
               Field("out", &CommandResult::out, IsEmpty()),
               Field("err", &CommandResult::err, AllOf(HasSubstr(parts)...)));
}

inline void PrintTo(const CommandResult& result, std::ostream* stream) {
  *stream << "exit " << result.status << "\n" << result.out << result.err;
}

inline constexpr std::string_view table_header =
    "collective,nodes,gpus_per_node,size_bytes,time_us\n";

}  // namespace collsim
