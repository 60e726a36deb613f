#include "collsim/api/api.hpp"

#include <set>

#include "collsim/api/commands.hpp"
#include "collsim/core/flags.hpp"
#include "folder.hpp"

namespace collsim::api {
namespace {

class Api : public InFolder {
 protected:
  Warnings warnings;
};

TEST_F(Api, ATypedRequestGivesWhatItsFlagsGive) {
  SimulateRequest request;
  request.system.hardware = {.node = "dgx-h100", .settings = {"nic.count=2"}};
  request.system.setup.nodes = 4;
  request.system.setup.collective = Collective::all_gather;
  request.sizes.sizes = {GiB};
  const auto predicted = std::get<PredictedCalls>(run(request, warnings).prediction);
  const auto typed = run_command(
      "simulate --topology dgx-h100 --set nic.count=2 --nodes 4 --collective all_gather --size 1G "
      "--json");
  EXPECT_NEAR(in_microseconds(predicted.calls.at(0).prediction.time),
              typed.json()["results"][0]["time_us"].get<double>(), 1e-3);
  EXPECT_THAT([&] { request.system.setup.set("nic.count=2"); }, RefusesWith("no topology yet"));
}

TEST_F(Api, NoOutputOfATypedRequestDestroysAnotherFile) {
  write_file("notes.txt", "mine");
  ImportTopologyRequest request;
  request.system.hardware.node = "dgx-h100";
  request.output = "notes.txt";
  EXPECT_THAT([&] { run(request, warnings); }, RefusesWith("notes.txt exists"));
  request.output = "node.json";
  run(request, warnings);
  request.system.hardware.node = "node.json";
  EXPECT_THAT([&] { run(request, warnings); }, RefusesWith("one of the inputs"));
}

TEST_F(Api, EveryFlagThatMessagesNameIsInTheTable) {
  std::set<std::string> flags{flag::help};
  for (const Command& command : commands()) {
    for (const Option& option : command.options) flags.insert(option.flag());
  }
  const std::string header =
      read_text_file(source_path("core/include/collsim/core/flags.hpp")).text;
  int named = 0;
  for (const std::string_view word : split(header, "\"")) {
    if (!word.starts_with("--")) continue;
    EXPECT_TRUE(flags.contains(std::string(word))) << word;
    ++named;
  }
  EXPECT_GT(named, 50);
}

}  // namespace
}  // namespace collsim::api
