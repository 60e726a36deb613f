#include "cli/folder.hpp"
#include "collsim/traces/read_trace.hpp"

namespace collsim {
namespace outputs_test {
namespace {

namespace fs = std::filesystem;

class Outputs : public InFolder {
 protected:
  Outputs() {
    copy_in("examples/two-stage-step.json", "step.json");
    copy_in("examples/pilot", "logs");
  }

  /// Each kind of output. The file's name follows.
  const std::vector<std::string> writers{
      "calibrate logs/nodes-1.log --topology dgx-h100 -o",
      "tune --topology dgx-a100 --size 1M -o",
      "topology export --topology dgx-a100 -o",
      "topology export --topology dgx-a100 --to dot -o",
      "trace convert step.json -o",
      "simulate --topology dgx-a100 --trace step.json --timeline",
      "topology list --html"};
};

TEST_F(Outputs, ReplaceOnlyAnEmptyFileOrTheirOwnKind) {
  for (std::size_t i = 0; i < writers.size(); ++i) {
    const std::string name = std::to_string(i) + ".out";
    write_file(name, "");
    for (int round = 0; round < 2; ++round)
      ASSERT_EQ(run_command(writers[i], {name}).status, 0) << writers[i];
    const std::string written = bytes_of(name);
    for (const std::string& other : writers) {
      if (other == writers[i]) continue;
      EXPECT_THAT(run_command(other, {name}), ExitsWithBadInput(name + " exists")) << other;
    }
    EXPECT_EQ(bytes_of(name), written);
  }
}

TEST_F(Outputs, LeaveOtherProgramsFiles) {
  std::vector<std::string> all = writers;
  all.insert(all.end(),
             {"topology import dgx-a100 -o", "trace generate --layers 1 --hidden 64 --heads 1 -o",
              "replay --collective all_reduce --size 1K --backend mpi --ranks 2 -o",
              "calibrate --live --topology dgx-a100 -o p.json --measurements"});
  for (const std::string text : {"notes", "<!doctype html><title>mine</title>", "{}\n{}",
                                 R"({"traceEvents":[{"ph":"X"}]})", "graph g {}"}) {
    write_file("mine.html", text);
    for (const std::string& line : all)
      EXPECT_THAT(run_command(line, {"mine.html"}), ExitsWithBadInput("mine.html exists")) << line;
    EXPECT_EQ(bytes_of("mine.html"), text);
  }
}

TEST_F(Outputs, AreNeverInputs) {
  answer_of("topology import dgx-a100 -o mine.json");
  answer_of("calibrate logs/nodes-1.log --topology dgx-h100 -o site.json");
  fs::create_symlink("step.json", "soft.json");
  fs::create_hard_link("step.json", "hard.json");
  fs::create_directory("only");
  fs::create_symlink("../step.json", "only/linked.json");
  answer_of("trace convert step.json -o out.et");
  for (const char* line :
       {"topology export --topology mine.json -o ./mine.json",
        "calibrate logs/nodes-1.log --topology dgx-h100 --profile site.json -o site.json",
        "trace convert step.json -o soft.json", "trace convert step.json -o hard.json",
        "trace convert only -o step.json", "trace convert out.0.et out.1.et -o out.et",
        "sweep --collective reduce --size 8 --vary topology=dgx-1v,mine.json --html mine.json"}) {
    EXPECT_THAT(run_command(line), ExitsWithBadInput("one of the inputs")) << line;
  }
}

TEST_F(Outputs, NeverShareAFile) {
  fs::create_symlink("a", "later");
  for (const char* line :
       {"trace convert step.json -o a --html ./a", "trace convert step.json -o a --html later",
        "trace convert step.json -o a.et --html a.1.et",
        "trace convert step.json -o a.et --html a.groups.json",
        "simulate --topology dgx-a100 --trace step.json --timeline a --html a",
        "calibrate --live --topology dgx-a100 -o a --measurements ./a",
        // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one command line
        "sweep --topology dgx-1v --collective reduce --size 8 --vary nodes=2 --journal a --html "
        "a"}) {
    EXPECT_THAT(run_command(line), ExitsWithBadInput("same file")) << line;
  }
  EXPECT_FALSE(fs::exists("a"));
}

TEST_F(Outputs, AChakraExportIsCheckedWholeAndReplacedWhole) {
  write_file("a.1.et", "mine");
  EXPECT_THAT(run_command("trace convert step.json -o a.et"), ExitsWithBadInput("a.1.et exists"));
  EXPECT_FALSE(fs::exists("a.0.et"));
  fs::create_directory("out");
  for (const int ranks : {4, 2}) {
    answer_of(
        fmt::format("trace generate --layers 1 --hidden 64 --heads 1 --dp {} -o g.json", ranks));
    answer_of("trace convert g.json -o out/b.et");
    EXPECT_EQ(answer_of("trace info out")["ranks"], ranks);
  }
}

TEST_F(Outputs, ACaptureLeavesOtherFilesOfItsNames) {
  for (const char* name : {"capture.index", "screen.capture"}) {
    write_file(name, "mine");
    EXPECT_THAT(run_command("capture -o . --overwrite -- true"), ExitsWithBadInput(name, "exists"));
    EXPECT_EQ(bytes_of(name), "mine");
    fs::remove(name);
  }
}

TEST_F(Outputs, InATracesFolderNeverJoinIt) {
  copy_in("examples/slow-step", "profiled");
  fs::create_directory("native");
  fs::copy("step.json", "native");
  fs::create_directory("exported");
  answer_of("trace convert step.json -o exported/step.et");
  for (const std::string folder : {"profiled", "native", "exported"}) {
    const auto before = answer_of("trace info " + folder);
    for (int round = 0; round < 2; ++round) {
      answer_of(fmt::format("trace convert {0} --compute-speed 2 -o {0}/a.json", folder));
      answer_of(fmt::format("trace convert {0} --compute-speed 2 -o {0}/a.et", folder));
      answer_of(fmt::format(
          "simulate --topology dgx-h100 --trace {0} --timeline {0}/a.timeline --html {0}/a.html",
          folder));
      answer_of(fmt::format("topology import dgx-a100 -o {}/a-node.json", folder));
    }
    EXPECT_EQ(answer_of("trace info " + folder), before) << folder;
  }
}

TEST_F(Outputs, AFolderOfBenchmarksIsNoTrace) {
  write_file("logs/debug.log", "h:1:1 [0] NCCL INFO AllReduce: 4096 Bytes -> Algo RING proto LL\n" +
                                   bytes_of("logs/nodes-1.log"));
  EXPECT_FALSE(is_trace("logs"));
  answer_of("trace convert step.json -o logs/step.json");
  EXPECT_FALSE(is_trace("logs"));
  EXPECT_TRUE(is_trace("logs/step.json"));
  EXPECT_TRUE(is_trace(source_path("examples/slow-step")));
}

}  // namespace
}  // namespace outputs_test
}  // namespace collsim
