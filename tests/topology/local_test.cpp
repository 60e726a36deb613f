#include "local.hpp"

#include <unistd.h>

#include "collsim/topology/node_graph.hpp"
#include "support.hpp"

namespace collsim {
namespace {

namespace fs = std::filesystem;

/// Two NUMA nodes of two cores with two threads each, and a third that is only memory.
class LocalTopology : public ::testing::Test {
 protected:
  void SetUp() override {
    put("proc/cpuinfo",
        "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143");
    for (int thread = 0; thread < 8; ++thread) {
      put(fmt::format("sys/devices/system/node/node{}/cpu{}/topology/thread_siblings_list",
                      thread % 4 / 2, thread),
          fmt::format("{},{}", thread % 4, thread % 4 + 4));
    }
    put("sys/devices/system/node/node2/cpulist", "");
    put("sys/class/net/lo/operstate", "unknown");
  }

  void TearDown() override { fs::remove_all(root); }

  void put(const fs::path& path, std::string_view value) const {
    fs::create_directories((root / path).parent_path());
    write_file(root / path, fmt::format("{}\n", value));
  }

  void link(const fs::path& path, const fs::path& target) const {
    fs::create_directories((root / path).parent_path());
    fs::create_directory_symlink(root / target, root / path);
  }

  /// Every function on the way is Gen5 x16, except that the last has `lanes`.
  fs::path plug(std::string_view buses, int numa_node, int lanes = 16) const {
    fs::path path = "sys/devices/pci0000:00";
    for (const std::string_view bus : split(buses)) {
      path /= fmt::format("0000:{}", bus);
      put(path / "max_link_speed", "32.0 GT/s PCIe");
      put(path / "max_link_width", "16");
    }
    put(path / "max_link_width", std::to_string(lanes));
    put(path / "numa_node", std::to_string(numa_node));
    link("sys/bus/pci/devices" / path.filename(), path);
    return path;
  }

  void plug_display(std::string_view buses, int numa_node, const char* vendor, const char* id) {
    const fs::path path = plug(buses, numa_node);
    put(path / "class", "0x030200");
    put(path / "vendor", vendor);
    put(path / "device", id);
  }

  void plug_rdma(const std::string& name, const fs::path& function, const char* state) const {
    link("sys/class/infiniband/" + name + "/device", function);
    put("sys/class/infiniband/" + name + "/ports/1/state", state);
    put("sys/class/infiniband/" + name + "/ports/1/rate", "400 Gb/sec (4X NDR)");
  }

  /// Two H100, the first on a switch with a NIC.
  void plug_gpus() {
    plug_display("00:01.0 01:00.0 02:00.0 03:00.0", 0, "0x10de", "0x2330");
    plug_display("80:01.0 8a:00.0", 1, "0x10de", "0x2330");
    plug_display("00:1c.0 09:00.0", 0, "0x1a03", "0x2000");
    plug_rdma("mlx5_0", plug("00:01.0 01:00.0 02:01.0 04:00.0", 0, 8), "4: ACTIVE");
    plug_rdma("mlx5_1", plug("80:02.0 8b:00.0", 1), "1: DOWN");
  }

  const fs::path root = fmt::format("{}collsim-machine-{}", ::testing::TempDir(), getpid());
  Warnings warnings;
};

TEST_F(LocalTopology, WithoutGpusEachCoreHoldsARank) {
  link("sys/class/net/eth0/device", plug("80:01.0 81:00.0", 1, 4));
  put("sys/class/net/eth0/operstate", "up");
  put("sys/class/net/eth0/speed", "25000");
  put("sys/class/net/docker0/operstate", "up");
  const NodeGraph graph(local_topology({root}, warnings).node_types.front());
  ASSERT_EQ(graph.gpus().size(), 4);
  ASSERT_EQ(graph.cpus().size(), 2);
  ASSERT_EQ(graph.nics().size(), 1);
  EXPECT_EQ(graph.devices()[graph.gpus()[0]].model, core_model);
  EXPECT_EQ(graph.devices()[graph.cpus()[0]].model, "sapphire-rapids");
  EXPECT_EQ(graph.cpu_of(graph.gpus()[2]), graph.cpus()[1]);
  const int nic = graph.nics()[0];
  EXPECT_EQ(graph.devices()[nic].model, "tcp");
  EXPECT_EQ(graph.devices()[nic].port.bandwidth.GBps(), 3.125);
  EXPECT_EQ(graph.cpu_of(nic), graph.cpus()[1]);
  EXPECT_NEAR(graph.reach(nic, graph.cpus()[1]).width.GBps(), 15.75, 0.01);
}

TEST_F(LocalTopology, TakesGpusAndNvlinkFromNvidiaSmi) {
  plug_gpus();
  const auto nvidia_smi = [](std::string_view arguments) {
    return arguments == "topo -m"
               ? "\tGPU0\tGPU1\tNIC0\nGPU0\t X \tNV18\tPIX\nGPU1\tNV18\t X \tSYS\nNIC0\tPIX\tSYS\t "
                 "X \n"
               : "00000000:03:00.0, 9.0, NVIDIA H100\n00000000:8A:00.0, 9.0, NVIDIA H100\n";
  };
  const NodeGraph graph(local_topology({root, nvidia_smi}, warnings).node_types.front());
  const std::vector<int>& gpus = graph.gpus();
  ASSERT_EQ(gpus.size(), 2);
  ASSERT_EQ(graph.nics().size(), 1);
  const int nic = graph.nics()[0];
  EXPECT_EQ(graph.devices()[gpus[0]].model, "sm90");
  EXPECT_EQ(graph.devices()[nic].model, "infiniband-ndr");
  EXPECT_EQ(graph.devices()[nic].port.bandwidth.GBps(), 50);
  EXPECT_EQ(graph.reach(gpus[0], gpus[1]).width.GBps(), 450);
  EXPECT_EQ(graph.reach(gpus[0], nic).type, PathType::pix);
  EXPECT_NEAR(graph.reach(gpus[0], nic).width.GBps(), 31.5, 0.01);
  EXPECT_EQ(graph.reach(gpus[1], nic).type, PathType::sys);
}

TEST_F(LocalTopology, FindsGpusOnTheBusWithoutNvidiaSmi) {
  plug_gpus();
  EXPECT_EQ(local_topology({root}, warnings).gpu_count(), 2);
  EXPECT_THAT(warnings, ::testing::Contains(::testing::HasSubstr("the usual H100 board")));
}

TEST_F(LocalTopology, AssumesASpeedThatTheKernelLacks) {
  put("sys/class/net/eth0/operstate", "up");
  put("sys/class/net/eth0/speed", "-1");
  const NodeType node = local_topology({root}, warnings).node_types.front();
  EXPECT_EQ(node.devices.back().port.bandwidth.GBps(), 1.25);
  EXPECT_THAT(warnings, ::testing::Contains(::testing::HasSubstr("eth0 states no speed")));
}

TEST_F(LocalTopology, RefusesAMachineThatSaysNothing) {
  EXPECT_THAT([&] { local_topology({root / "absent"}, warnings); }, RefusesWith("lists no CPU"));
}

}  // namespace
}  // namespace collsim
