#pragma once

#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <boost/tokenizer.hpp>
#include <gmock/gmock.h>

#include "collsim/core/error.hpp"
#include "collsim/core/files.hpp"
#include "collsim/core/text.hpp"

namespace collsim {

/// A file of this repository.
inline std::string source_path(std::string_view relative) {
  return fmt::format("{}/{}", COLLSIM_SOURCE_DIR, relative);
}

/// A file of the published data, which is kept outside the repository.
inline std::string data_path(std::string_view relative) {
  const char* root = std::getenv("COLLSIM_DATA");
  return fmt::format("{}/{}", root != nullptr ? root : source_path("../shared/data"), relative);
}

/// The base of tests that need the published data. They are skipped where it is absent.
class WithData : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(data_path("index.csv"))) GTEST_SKIP() << "COLLSIM_DATA is absent";
  }
};

using CsvRow = std::map<std::string, std::string>;

/// A clean table of expected values.
inline std::vector<CsvRow> read_expected(const std::string& path) {
  const TextFile file = read_text_file(path);
  std::vector<std::string> header;
  std::vector<CsvRow> rows;
  for (const std::string_view text : lines_of(file.text)) {
    const std::string line(text);
    const boost::tokenizer<boost::escaped_list_separator<char>> cells(line);
    if (header.empty()) {
      header.assign(cells.begin(), cells.end());
      continue;
    }
    CsvRow& row = rows.emplace_back();
    for (const std::string& cell : cells) row.emplace(header.at(row.size()), cell);
  }
  return rows;
}

/// Matches a callable that raises an InputError whose message holds every one of `parts`.
template <typename... Parts>
// NOLINTNEXTLINE(readability-identifier-naming): as gMock names matchers
auto RefusesWith(const Parts&... parts) {
  return ::testing::ThrowsMessage<InputError>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

}  // namespace collsim
