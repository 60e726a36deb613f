#include <unistd.h>

#include "support.hpp"

namespace collsim {
namespace {

namespace fs = std::filesystem;

class Files : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder); }
  void TearDown() override { fs::remove_all(folder); }

  const fs::path folder = fs::temp_directory_path() / fmt::format("collsim-files-{}", getpid());
  const std::string path = folder / "file.txt";
};

TEST_F(Files, AreReplacedWithoutLeavingADraft) {
  const std::string longer_than_a_block(200'000, 'x');
  write_file(path, "old");
  write_file(path, longer_than_a_block);
  EXPECT_EQ(read_text_file(path).text, longer_than_a_block);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(Files, AreWrittenThroughASymbolicLink) {
  const std::string link = folder / "link.txt";
  write_file(path, "old");
  fs::create_symlink("file.txt", link);
  write_file(link, "new");
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(read_text_file(path).text, "new");
}

TEST_F(Files, LoseTheirByteOrderMark) {
  write_file(path, "\xEF\xBB\xBF{}");
  EXPECT_EQ(read_text_file(path).text, "{}");
}

TEST_F(Files, ThatHoldNoTextAreRefused) {
  EXPECT_THAT([&] { read_text_file(path); }, RefusesWith(path, "cannot be read"));
  EXPECT_THAT([&] { read_text_file(folder); }, RefusesWith("cannot be read"));
  write_file(path, std::string_view("a\0b", 3));
  EXPECT_THAT([&] { read_text_file(path); }, RefusesWith("not UTF-8 text"));
}

TEST_F(Files, NeedTheirFolder) {
  EXPECT_THAT([&] { write_file(folder / "absent/file", ""); }, RefusesWith("cannot be written"));
}

}  // namespace
}  // namespace collsim
