// Who can join a job. Every job here is the test's own, on the loopback interface.

#include <future>

#include "control/listener.hpp"
#include "protocol/handshake.hpp"
#include "protocol/wire.hpp"
#include "replaying.hpp"

namespace collsim::replay {
namespace {

constexpr Seconds long_enough{60};

TEST(Address, TakesNamesAndBothKindsOfNumber) {
  EXPECT_EQ(Address::parse("node7:29600"), (Address{{"node7"}, 29600}));
  EXPECT_EQ(Address::parse(" [::1]:1\r\n"), (Address{{"::1"}, 1}));
  EXPECT_EQ((Address{{"10.0.0.1", "fd00::1"}, 5}).text(), "10.0.0.1,[fd00::1]:5");
  for (const char* text : {"node7", ":29600", "::1:29600", "[::1]", "[]:1", "tcp://node7:1"}) {
    EXPECT_THAT([&] { Address::parse(text); }, RefusesWith("[::1]:29600")) << text;
  }
  EXPECT_THAT([] { Address::parse("node7:65536"); }, RefusesWith("port"));
}

TEST(Handshake, AHelloIsGoodForOneSecretAndOneChallenge) {
  const std::string secret = random_token();
  const std::string message = hello_message(secret, "first", {.process = 3, .processes = 4});
  EXPECT_EQ(hello_in(message, secret, "first").value().process, 3);
  EXPECT_FALSE(contains(message, secret));
  EXPECT_FALSE(hello_in(message, secret, "second"));
  EXPECT_FALSE(hello_in(message, random_token(), "first"));
  for (std::size_t i = 0; i < message.size(); ++i) {
    std::string changed = message;
    changed[i] ^= 1;
    EXPECT_FALSE(hello_in(changed, secret, "first")) << i;
    EXPECT_FALSE(hello_in(message.substr(0, i), secret, "first")) << i;
  }
}

/// A worker's attempt, while this thread plays the coordinator with `serve`.
Admission admission_at(int port, const std::string& secret, const std::function<void()>& serve) {
  auto attempt = std::async(std::launch::async, [&] {
    Network network;
    const auto channel = network.dial("127.0.0.1", port, long_enough);
    return channel ? ask_admission(network, *channel, secret, {}) : Admission::unanswered;
  });
  while (attempt.wait_for(Seconds(0.001)) != std::future_status::ready) serve();
  return attempt.get();
}

TEST(Handshake, OnlyTheSecretAdmits) {
  Network network;
  Listener listener(network, {.backend = BackendKind::mpi, .rendezvous = "127.0.0.1:0"});
  const int port = Address::parse(listener.invitation().address).port;
  std::size_t joined = 0;
  const auto serve = [&] { joined += listener.admit().size(); };
  EXPECT_EQ(admission_at(port, random_token(), serve), Admission::refused);
  EXPECT_EQ(joined, 0);
  EXPECT_EQ(admission_at(port, listener.invitation().secret, serve), Admission::admitted);
  EXPECT_EQ(joined, 1);
}

TEST(Handshake, AWorkerNeitherTellsNorObeysAStrangerWhoTookThePort) {
  const std::string secret = random_token();
  Network network;
  const int port = network.listen({{"127.0.0.1"}});
  std::unique_ptr<Channel> channel;
  std::string heard;
  const auto pose = [&] {
    if (!channel) {
      channel = network.accept();
      if (!channel) return;
      channel->notify(Topic::challenge, random_token());
      channel->read_one_short_frame();
    }
    for (const Frame& hello : channel->receive()) {
      heard = hello.body;
      channel->notify(Topic::welcome, heard.substr(0, 32));
    }
  };
  EXPECT_EQ(admission_at(port, secret, pose), Admission::refused);
  EXPECT_NE(heard, "");
  EXPECT_FALSE(contains(heard, secret));
}

TEST(Channel, CarriesAFrameLargerThanTheSystemsBuffersAndALastWord) {
  Network network;
  const int port = network.listen({{"localhost"}});
  auto sender = network.dial("localhost", port, long_enough);
  ASSERT_TRUE(sender);
  std::unique_ptr<Channel> receiver;
  while (!receiver) receiver = network.accept();
  const std::string large(64 * MiB, 'x');
  EXPECT_FALSE(sender->send(Topic::load, large, Seconds(0.05)));
  receiver->read_all_frames();
  EXPECT_TRUE(sender->send(Topic::run, "", long_enough));
  sender->notify(Topic::abort);
  sender.reset();
  std::vector<Frame> frames;
  while (!receiver->is_closed()) {
    network.wait_for_input(long_enough);
    std::ranges::move(receiver->receive(), std::back_inserter(frames));
  }
  ASSERT_EQ(frames.size(), 3);
  EXPECT_TRUE(frames[0].body == large);
  EXPECT_EQ(frames[2].topic, Topic::abort);
}

using Secret = Replaying;

TEST_F(Secret, OnACommandLineIsRefusedAndNotShown) {
  const std::string secret = random_token();
  const std::string replay =
      "$COLLSIM replay --collective gather --size 1K -o result.json "
      "--start-deadline 1s --rendezvous 127.0.0.1:";
  const std::string rank = "RANK=0 LOCAL_RANK=0 WORLD_SIZE=2 COLLSIM_SECRET=" + secret;
  for (const std::string& line :
       {fmt::format("timeout 60 env {} {}0", rank, replay),
        fmt::format("{} SLURM_EXPORT_ENV=ALL,COLLSIM_SECRET={} {}0", rank, secret, replay),
        replay + "0 --launcher 'mpirun -x COLLSIM_SECRET=$COLLSIM_SECRET'"}) {
    const ShellResult run = shell(line);
    EXPECT_THAT(run, Exits(2, "no command line", "mpirun -x COLLSIM_SECRET or")) << line;
    EXPECT_FALSE(contains(run.err, secret));
  }
}

TEST_F(Secret, ThatCouldBeGuessedIsRefusedAndNotShown) {
  const ShellResult run = shell(
      "RANK=1 LOCAL_RANK=1 WORLD_SIZE=2 COLLSIM_SECRET=hunter2 $COLLSIM replay "
      "--collective gather --size 1K -o result.json --rendezvous 127.0.0.1:0");
  EXPECT_THAT(run, Exits(2, "could be guessed", "openssl rand"));
  EXPECT_FALSE(contains(run.err, "hunter2"));
}

using InvitationFile = Replaying;

TEST_F(InvitationFile, IsPrivateOrElseIgnored) {
  namespace fs = std::filesystem;
  const Meeting meeting{.files = {folder + "/invitation"}};
  write_file(meeting.files[0], "left by an earlier job");
  ASSERT_TRUE(write_invitation(meeting.files[0], {"node7:1", "word"}));
  EXPECT_EQ(shell("stat -c %a invitation*").out, "600\n");
  EXPECT_EQ(meeting.invitations().at(0).secret, "word");
  fs::permissions(meeting.files[0], fs::perms::others_read, fs::perm_options::add);
  EXPECT_TRUE(meeting.invitations().empty());
  EXPECT_FALSE(write_invitation(folder + "/absent/invitation", {"node7:1", "word"}));
}

/// Two ranks of the NCCL backend's double, as torchrun would start them on two nodes.
class UnlinkedRanks : public Replaying {
 protected:
  void SetUp() override {
    Replaying::SetUp();
    if (!has_double("nccl")) GTEST_SKIP() << "CUDA or NCCL is not installed";
  }

  /// In `line`, `rank R FOLDER HOME` runs one, and `finish` waits for the one in the background.
  ShellResult job(const std::string& line) const {
    const int free_port = Network().listen({{"127.0.0.1"}});
    return shell(fmt::format(
        R"(export COLLSIM_BACKENDS=$DOUBLES COLLSIM_TEST_FOLDER=$PWD MASTER_PORT=29500
        rank() {{
          mkdir -p $2 $3
          RANK=$1 LOCAL_RANK=$1 WORLD_SIZE=2 LOCAL_WORLD_SIZE=1 HOME=$PWD/$3 $COLLSIM replay \
            --collective gather --size 1K --iterations 1 -o $2/result.json --rendezvous 127.0.0.1:{}
        }}
        finish() {{ wait $! && ! ls */.collsim-* 2>/dev/null; }}
        {})",
        free_port, line));
  }
};

TEST_F(UnlinkedRanks, MeetThroughTheResultsFolderTheHomeFolderOrTheVariable) {
  EXPECT_THAT(job("rank 0 a h0 & rank 1 a h1 && finish"), Exits(0));
  EXPECT_THAT(job("rank 0 a h & rank 1 b h && finish"), Exits(0));
  const std::string secret = random_token();
  EXPECT_THAT(
      job(fmt::format("export COLLSIM_SECRET={}; rank 0 a h0 & rank 1 b h1 && finish", secret)),
      Exits(0));
  EXPECT_EQ(shell(fmt::format("grep -rl {} --exclude='line' .", secret)).out, "");
}

TEST_F(UnlinkedRanks, OfTwoJobsInOneFolderKeepApart) {
  // Both jobs' first ranks have written their invitations before either second rank looks.
  const auto two_jobs = [&](const std::string& variables) {
    return job(fmt::format(R"(start() {{
          job=$1 r=$2; HOME=$PWD {} $COLLSIM replay --collective gather --size 1K --iterations 1 \
            --rendezvous 127.0.0.1:0 --start-deadline 30s -o $job.json & ids+=($!)
        }}
        start one 0; start two 0
        for _ in {{1..200}}; do [[ $(ls -A | grep -c '^.collsim-[^.]*$') == 2 ]] && break; sleep 0.05; done
        start one 1; start two 1
        for id in ${{ids[@]}}; do wait $id || exit; done)",
                           variables));
  };
  EXPECT_THAT(two_jobs("MASTER_ADDR=$job RANK=$r LOCAL_RANK=$r WORLD_SIZE=2"), Exits(0));
  EXPECT_THAT(two_jobs("PMI_RANK=$r MPI_LOCALRANKID=$r PMI_SIZE=2"), Exits(0));
}

TEST_F(UnlinkedRanks, KnowingTheLaunchersVariablesAdmitsNobodyAndEndsNothing) {
  EXPECT_THAT(job(R"(rank 0 a h0 & first=$!
                     COLLSIM_SECRET=0123456789abcdef0123456789abcdef rank 1 c h2 & guesser=$!
                     rank 1 b h1; [[ $? == 3 ]] || exit 9
                     wait $guesser; [[ $? == 3 ]] || exit 9
                     rank 1 a h1 && wait $first)"),
              Exits(0, "rank 1 has not got the job's secret",
                    "export COLLSIM_SECRET=", "rank 1's secret is not that of the job"));
}

}  // namespace
}  // namespace collsim::replay
