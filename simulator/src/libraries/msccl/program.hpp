#pragma once

#include <string>
#include <vector>

#include "collsim/core/collective.hpp"
#include "collsim/simulator/schedule/transfers.hpp"

namespace collsim::msccl {

/// What a type of step does. With both a message and a source, it adds the two.
struct Operation {
  bool receives = false;
  bool reads = false;
  bool writes = false;
  bool sends = false;
  bool adds_to_target = false;

  bool moves_data() const { return receives || reads; }
  friend bool operator==(const Operation&, const Operation&) = default;
};

struct Place {
  Buffer buffer = Buffer::input;
  int chunk = 0;

  friend bool operator==(const Place&, const Place&) = default;
};

struct Step {
  int line = 0;
  Operation operation;
  Place source;
  Place target;
  int chunks = 0;
  int awaited_block = -1;  ///< of the same rank; -1 is none
  int awaited_step = -1;
  bool publishes = false;  ///< only such a step can be waited for
};

struct Block {
  int line = 0;
  int sends_to = -1;
  int receives_from = -1;
  int channel = 0;
  std::vector<Step> steps;
};

struct StepId {
  int rank;
  int block;
  int step;
};

/// An algorithm as its file states it: for each rank, thread blocks that run their steps in order.
struct Program {
  std::string file;
  std::string name;
  Collective collective = Collective::all_reduce;
  Mechanism protocol = Mechanism::simple;
  int channels = 1;
  int chunks = 1;  ///< in the whole buffer
  int threads = 0;
  bool in_place = false;
  bool out_of_place = false;
  /// MSCCL uses it from the first of these sizes up to, but not at, the second.
  Bytes least_size = 0;
  Bytes size_limit = 0;
  std::vector<std::vector<Block>> blocks;

  int ranks() const { return static_cast<int>(blocks.size()); }
  const Block& block_of(StepId id) const { return blocks[id.rank][id.block]; }
  const Step& operator[](StepId id) const { return block_of(id).steps[id.step]; }
};

}  // namespace collsim::msccl
