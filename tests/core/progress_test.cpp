#include "collsim/core/progress.hpp"

#include <csignal>
#include <sstream>

#include <unistd.h>

#include "support.hpp"

namespace collsim {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Progress, ShowsTheOutermostTaskOfSeveralStepsAndWipesIt) {
  std::ostringstream terminal;
  const ProgressDisplay display(terminal, {});
  {
    const Progress single("one size", 1);
    Progress outer("sweeping", 4);
    Progress inner("simulating", 100);
    outer.advance();
    inner.advance(50);
  }
  EXPECT_THAT(terminal.str(), HasSubstr("sweeping: 25%"));
  EXPECT_THAT(terminal.str(), Not(HasSubstr("simulating")));
  EXPECT_THAT(terminal.str(), EndsWith("\r\033[K"));
}

TEST(Progress, ShowsNothingOfAQuickTask) {
  std::ostringstream terminal;
  const ProgressDisplay display(terminal, std::chrono::hours(1));
  Progress("sweeping", 4).advance();
  EXPECT_EQ(terminal.str(), "");
}

TEST(Progress, UnwindsWorkThatIsAskedToStop) {
  Progress progress("sweeping", 4);
  request_stop();
  EXPECT_THROW(progress.advance(), Interrupted);
  request_stop(false);
  EXPECT_NO_THROW(progress.advance());
}

TEST(ProgressDeathTest, CtrlCEndsAProcessThatNeverChecks) {
  const auto wait_for_ever = [] {
    std::signal(SIGINT, SIG_DFL);
    stop_on_ctrl_c();
    std::raise(SIGINT);
    while (true) pause();
  };
  EXPECT_EXIT(wait_for_ever(), ::testing::ExitedWithCode(130), "interrupted");
}

}  // namespace
}  // namespace collsim
