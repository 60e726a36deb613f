#pragma once

#include <set>

#include "collsim/traces/readers/recording.hpp"

namespace collsim::traces::ascend_reader {

/// What a rank moved over one kind of link. Links that ran side by side are added up.
struct Traffic {
  Bytes bytes = 0;
  Seconds time{};
};

/// Who a rank exchanged data with, as places in the communicator.
struct Links {
  int place = -1;
  std::set<int> in_server;
  std::set<int> remote;

  /// `pair` is such as "0-3", and `transport` such as HCCS, RDMA or LOCAL.
  void add(std::string_view pair, std::string_view transport);
};

/// One call, as Ascend's profiler sums it up. It gives neither its size nor its members.
struct HcclRecord {
  std::string name;   ///< such as hcom_allGather__877_1_1
  std::string group;  ///< a hash of the communicator's name
  double start_us = 0;
  Seconds elapsed{};
  Traffic in_server;
  Traffic remote;
  std::optional<Traffic> copies;  ///< within the rank; nothing if the matrix lacks this call
  Links links;

  /// `transport` is such as HCCS or RDMA.
  void add(std::string_view transport, double megabytes, double milliseconds);
};

struct HcclProfile {
  int rank = -1;
  int world_size = 0;
  std::vector<HcclRecord> records;
  /// By hash: those that the metadata lists.
  std::map<std::string, RecordedGroup> groups;
  /// By hash: links of the matrix that belong to no one call.
  std::map<std::string, Links> links;
};

Bytes bytes_in_megabytes(double megabytes);

/// Works out each call's members, size and link time from its traffic.
Recording recording_of(const std::string& path, HcclProfile profile);

}  // namespace collsim::traces::ascend_reader
