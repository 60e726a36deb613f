#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "collsim/core/files.hpp"
#include "importers/node_builder.hpp"

namespace collsim::importers {

/// The table that `nvidia-smi topo -m` and `npu-smi info -t topo` print.
struct PathMatrix {
  /// The codes for PCIe are in order, nearest first.
  enum class Code : std::uint8_t { self, pix, pxb, phb, sys, unknown, nvlink, hccs, hccs_switch };

  struct Cell {
    Code code;
    int links = 0;

    friend bool operator==(const Cell&, const Cell&) = default;
  };

  struct Row {
    std::string label;  ///< for a NIC, its name in the legend if there is one
    bool is_gpu;
    std::string affinity;  ///< the first of its nearest cores, if stated
    std::vector<Cell> cells;
    int line;
  };

  std::vector<Row> rows;
  bool is_ascend = false;
  bool has_more = false;  ///< another machine's table follows

  /// The most links that any GPU has.
  int links_of_a_gpu() const;
};

bool has_path_matrix(std::string_view text);
PathMatrix read_path_matrix(const TextFile& file);

/// Adds the NVLink or HCCS links. `devices` holds the device of each row, or -1.
void add_scale_up_links(const PathMatrix& matrix, std::span<const int> devices, NodeBuilder& node);

}  // namespace collsim::importers
