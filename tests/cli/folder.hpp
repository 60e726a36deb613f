#pragma once

#include <fstream>

#include "cli/running.hpp"

namespace collsim {

/// Runs a test in an empty folder of its own.
class InFolder : public ::testing::Test {
 protected:
  InFolder() {
    const auto* test = ::testing::UnitTest::GetInstance()->current_test_info();
    std::string pattern = fmt::format("{}collsim-{}-XXXXXX", ::testing::TempDir(), test->name());
    folder_ = mkdtemp(pattern.data());
    std::filesystem::current_path(folder_);
  }

  ~InFolder() override {
    std::filesystem::current_path(before_);
    std::filesystem::remove_all(folder_);
  }

  static void copy_in(std::string_view source, const std::string& name) {
    std::filesystem::copy(source_path(source), name, std::filesystem::copy_options::recursive);
  }

  static std::string bytes_of(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  /// What a command that must succeed prints with --json.
  static nlohmann::json answer_of(const std::string& line) {
    const CommandResult result = run_command(line + " --json");
    EXPECT_EQ(result.status, 0) << line << "\n" << result.err;
    return result.status == 0 ? result.json() : nlohmann::json();
  }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
  std::filesystem::path folder_;
};

}  // namespace collsim
