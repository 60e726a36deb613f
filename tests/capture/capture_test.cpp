#include "capture/jobs.hpp"

namespace collsim {
namespace {

using ::testing::HasSubstr;

/// An installed tree whose plugins are empty files, which is all that a command without calls
/// needs.
class CaptureCommand : public WithJobs {
 protected:
  void SetUp() override {
    WithJobs::SetUp();
    ASSERT_THAT(shell("mkdir -p usr/bin usr/lib/collsim && cp \"$(command -v collsim)\" usr/bin && "
                      "touch usr/lib/collsim/libcollsim-capture-nccl.so"),
                ExitsWith(0));
  }

  ShellResult capture(std::string_view rest) const {
    return shell(fmt::format("usr/bin/collsim capture {}", rest));
  }
};

TEST_F(CaptureCommand, FindsPluginsBesideTheProgramAndSaysWhatToInstall) {
  const ShellResult partly = capture("-o out -- printenv NCCL_PROFILER_PLUGIN");
  EXPECT_THAT(partly.out, HasSubstr("/usr/lib/collsim/libcollsim-capture-nccl.so\n"));
  EXPECT_THAT(partly, ExitsWith(1, "libopenmpi-dev", "nothing was recorded"));
  EXPECT_THAT(capture("-o none --library mpi -- touch ran"), ExitsWith(3, "libopenmpi-dev"));
  EXPECT_FALSE(std::filesystem::exists(folder / "ran"));
  EXPECT_FALSE(std::filesystem::exists(folder / "none"));
}

TEST_F(CaptureCommand, HandsTheArgumentsOverAsTyped) {
  EXPECT_EQ(capture("-o out -- printf '<%s>' '[1,2]' '' 'a b' '$HOME' -- -o --help trace").out,
            "<[1,2]><><a b><$HOME><--><-o><--help><trace>");
}

TEST_F(CaptureCommand, KeepsStandardOutputForJson) {
  const ShellResult result = capture("-o out --json -- echo noise");
  EXPECT_THAT(result.out, ::testing::StartsWith("{"));
  EXPECT_THAT(result.err, HasSubstr("noise"));
}

TEST_F(CaptureCommand, RefusesBadUsage) {
  EXPECT_THAT(capture("-o out"), ExitsWith(2, "after --"));
  EXPECT_THAT(capture("-o out --limt 1M -- true"), ExitsWith(2, "--"));
  EXPECT_THAT(capture("-o out -- ./absent"), ExitsWith(2, "'./absent' cannot be run"));
  EXPECT_THAT(capture("-o out --library gloo -- true"), ExitsWith(2, "gloo"));
  EXPECT_THAT(capture("-o out --limit 8 -- true"), ExitsWith(2, "--limit"));
  EXPECT_THAT(capture("-o usr/bin/collsim -- true"), ExitsWith(2, "cannot be used as a folder"));
}

TEST_F(CaptureCommand, KeepsAnEarlierCaptureUnlessTold) {
  shell("mkdir out && echo old > out/mpi-rank0.capture && echo mine > out/notes.txt");
  EXPECT_THAT(capture("-o out -- true"), ExitsWith(2, "--overwrite"));
  EXPECT_TRUE(std::filesystem::exists(folder / "out/mpi-rank0.capture"));
  capture("-o out --overwrite -- true");
  EXPECT_FALSE(std::filesystem::exists(folder / "out/mpi-rank0.capture"));
  EXPECT_TRUE(std::filesystem::exists(folder / "out/notes.txt"));
}

TEST_F(CaptureCommand, PassesSignalsOnAndReportsTheStatus) {
  EXPECT_THAT(capture("-o out -- sh -c 'exit 7'"), ExitsWith(3, "status 7"));
  EXPECT_THAT(capture("-o out -- sh -c 'sleep 0.1; kill $PPID; exec sleep 20'"),
              ExitsWith(3, "status 143"));
  EXPECT_THAT(shell("PMI_RANK=0 usr/bin/collsim capture -o out -- sh -c 'exit 7'"), ExitsWith(7));
}

}  // namespace
}  // namespace collsim
