#include "capture/jobs.hpp"

namespace collsim {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class CaptureReading : public WithJobs {
 protected:
  void SetUp() override {
    WithJobs::SetUp();
    std::filesystem::copy(source_path("tests/capture/version1"), folder / "out");
  }

  void edit_second(std::string_view from, std::string_view to) const {
    std::string text = read_text_file(folder / second).text;
    write_file(folder / second, text.replace(text.find(from), from.size(), to));
  }

  static constexpr std::string_view second = "out/mpi-rank1-beta-200.capture";
};

TEST_F(CaptureReading, OpensVersion1OfMpi) {
  const Trace trace = read();
  EXPECT_THAT(call_lines(trace),
              ElementsAre("all_reduce 1048576 on 0,1", "alltoall 18 on 0,1", "send 131072 0>1"));
  EXPECT_EQ(trace.gpus_per_node, 1);
  const std::vector<TraceCall> calls = list_calls(trace).front().calls;
  EXPECT_NEAR(in_microseconds(*calls[0].measured_transit), 500, 1e-6);
  EXPECT_NEAR(in_microseconds(*calls[2].measured_transit), 200, 1e-6);

  // Rank 0 computes while its send is under way, so the send's length is unknown.
  const std::vector<Operation>& operations = trace.programs[0].operations;
  std::vector<std::int64_t> compute;
  for (const Operation& operation : operations) {
    if (operation.kind == OperationKind::compute)
      compute.push_back(std::llround(in_microseconds(*operation.duration)));
  }
  EXPECT_THAT(compute, ElementsAre(1000, 500, 500, 4400, 999));
  EXPECT_EQ(operations[3].kind, OperationKind::send);
  EXPECT_NE(operations[3].stream, operations[4].stream);
  EXPECT_EQ(operations[3].duration, std::nullopt);
  EXPECT_THAT(operations.back().after, ElementsAre(3));
}

TEST_F(CaptureReading, OpensVersion1OfNccl) {
  const Trace trace = read(source_path("tests/capture/nccl-version1.capture"));
  EXPECT_THAT(call_lines(trace), ElementsAre("all_gather 2048 on 0,1"));
  EXPECT_NEAR(in_microseconds(*list_calls(trace).front().calls.front().measured_transit), 6, 1e-6);
}

TEST_F(CaptureReading, PrefersNcclToTheMpiThatStartedIt) {
  std::filesystem::copy(source_path("tests/capture/nccl-version1.capture"), folder / "out");
  const Trace trace = read();
  EXPECT_EQ(trace.library, "nccl@2.28.9");
  EXPECT_THAT(trace.notes, Contains(HasSubstr("MPI's calls beside NCCL's")));
}

TEST_F(CaptureReading, ReadsLogsByNameAndOneAlone) {
  Warnings warnings;
  const std::vector<std::string> paths{folder / second, folder / "out/mpi-rank0-alpha-100.capture"};
  EXPECT_EQ(call_lines(read_trace(paths, "", warnings)), call_lines(read()));
  EXPECT_EQ(call_lines(read_trace(std::span(paths).first(1), "", warnings)).size(), 3);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("rank 0 of 2 is missing")));
}

TEST_F(CaptureReading, GivesAValidTraceWhereverAProcessDied) {
  const std::string whole = read_text_file(folder / second).text;
  std::size_t calls = 0;
  for (std::size_t length = 0; length <= whole.size(); ++length) {
    write_file(folder / second, whole.substr(0, length) + std::string(100, '\0'));
    Warnings warnings;
    Trace trace;
    try {
      trace = read_trace(std::array{(folder / "out").string()}, "", warnings);
    } catch (const InputError& error) {
      // Until a call has ended, there is nothing to read.
      EXPECT_THAT(error.what(), ::testing::HasSubstr("holds no operations")) << length;
      EXPECT_EQ(calls, 0) << length;
      continue;
    }
    if (length < whole.find("call 0")) continue;
    EXPECT_THAT(warnings, ::testing::IsEmpty()) << length;
    EXPECT_GE(call_lines(trace).size(), calls) << length;
    calls = call_lines(trace).size();
  }
  EXPECT_EQ(calls, 3);
}

TEST_F(CaptureReading, RefusesDamageByFileAndLine) {
  const auto refusal = [&](std::string_view from, std::string_view to, const auto& matcher) {
    edit_second(from, to);
    EXPECT_THAT([&] { read(); }, matcher);
    edit_second(to, from);
  };
  refusal("log 1", "log 3", RefusesWith("200.capture:1", "newer collsim"));
  refusal("call 1 ", "call 7 ", RefusesWith("200.capture:6", "the call's number"));
  refusal("got 2 0", "got 2 5", RefusesWith("200.capture:9", "the source"));
  refusal("3500000 0", "3500000 44", RefusesWith("200.capture:5"));
  refusal("1048576", "1048577", RefusesWith("The sizes must match"));
  std::filesystem::copy(folder / second, folder / "out/again.capture");
  EXPECT_THAT([&] { read(); }, RefusesWith("different jobs"));
  shell("rm out/*.capture");
  EXPECT_THAT([&] { read(); }, RefusesWith("no log beside it"));
}

}  // namespace
}  // namespace collsim
