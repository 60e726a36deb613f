#pragma once

#include <string_view>

#include "collsim/core/files.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim::importers {

struct Format {
  std::string_view name;
  bool (*recognises)(std::string_view text);
  /// A file of a fabric alone gives no kind of node. An empty name stands for the file's.
  Topology (*read)(const TextFile& file, Warnings& warnings);
};

extern const Format json_format;
extern const Format nccl_xml_format;
extern const Format nccl_graph_format;
extern const Format nvidia_smi_format;
extern const Format npu_smi_format;
extern const Format rocm_smi_format;
extern const Format slurm_format;
extern const Format ibnetdiscover_format;
extern const Format astra_sim_format;
extern const Format simai_format;

/// The format of that name, or else the one that the content shows.
const Format& format_of(const TextFile& file, std::string_view name);

}  // namespace collsim::importers
