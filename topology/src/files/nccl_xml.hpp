#pragma once

#include "collsim/core/files.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim {

/// Reads one node from the XML that NCCL and RCCL dump, or from a cloud's hint file.
Topology read_nccl_xml(const TextFile& file, Warnings& warnings);

}  // namespace collsim
