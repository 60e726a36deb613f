#pragma once

#include <filesystem>

#include "collsim/traces/calls.hpp"
#include "collsim/traces/read_trace.hpp"
#include "support.hpp"

namespace collsim::format_tests {

/// Gives each test a folder for its files.
class FormatTest : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
    folder = fmt::format("{}collsim-{}-{}", ::testing::TempDir(), getpid(), test->name());
    std::filesystem::create_directories(folder);
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string put(const std::string& name, std::string_view bytes) const {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    std::filesystem::create_directories(path.parent_path());
    write_file(path, bytes);
    return path;
  }

  std::string folder;
};

inline Trace trace_at(const std::string& path, std::string_view format = {}) {
  Warnings warnings;
  return read_trace({&path, 1}, format, warnings);
}

inline auto reading(const std::string& path, std::string_view format = {}) {
  return [=] { trace_at(path, format); };
}

/// Each call as "all_gather 1024 on 0,1,2,3" or "send 64 from 0 to 1", by group. Of communicators
/// that do the same, only the first is shown.
inline std::vector<std::string> calls_in(const Trace& trace) {
  std::vector<std::string> lines;
  for (const CallSeries& series : list_calls(trace)) {
    const auto& ranks = trace.groups[series.group].communicators[series.communicators.front()];
    std::string members;
    for (const int rank : ranks) {
      members += fmt::format("{}{}", members.empty() ? "on " : ",", rank);
    }
    for (const TraceCall& call : series.calls) {
      lines.push_back(fmt::format(
          "{} {} {}", call.kind == OperationKind::barrier ? "barrier" : name_of(call.collective),
          call.size ? std::to_string(*call.size) : "?",
          call.kind == OperationKind::send
              ? fmt::format("from {} to {}", ranks[call.from], ranks[call.to])
              : members));
    }
  }
  return lines;
}

/// A program's first operation of that name.
inline const Operation& operation_called(const Program& program, std::string_view name) {
  for (const Operation& operation : program.operations) {
    if (operation.name == name) return operation;
  }
  throw std::out_of_range(std::string(name));
}

inline auto has_note(const std::string& part) {
  return ::testing::Field(&Trace::notes, ::testing::Contains(::testing::HasSubstr(part)));
}

/// Every shorter and every altered copy must be read or refused, and nothing else.
inline void expect_damage_is_refused(const traces::Format& format, const std::string& bytes,
                                     std::size_t step = 1) {
  int refused = 0;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    std::string altered = bytes;
    altered[at] = static_cast<char>(~altered[at]);
    for (const std::string& damaged : {bytes.substr(0, at), altered}) {
      traces::TraceFile file{"damaged.0", damaged};
      try {
        format.recognises(file);
        format.read(file);
      } catch (const InputError& error) {
        EXPECT_THAT(error.what(), ::testing::StartsWith("damaged.0"));
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace collsim::format_tests
