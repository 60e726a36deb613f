#pragma once

#include "libraries/msccl/program.hpp"

namespace collsim::msccl {

/// A program's steps in one list, block after block, each with the steps that it is tied to.
struct StepGraph {
  /// Other steps are given by their index in the list, and -1 is none.
  struct Node {
    StepId id;
    int awaited = -1;     ///< the step whose flag it waits for
    int sender = -1;      ///< of what it receives
    int receiver = -1;    ///< of what it sends
    int connection = -1;  ///< that it sends on
  };

  Program program;
  std::vector<Node> nodes;
  int connections = 0;

  /// Refuses a message that has no other end, and a wait for a flag that is never raised.
  explicit StepGraph(Program read);

  const Step& step(int index) const { return program[nodes[index].id]; }
  /// "rank 1, thread block 0, step 2".
  std::string name_of(int index) const;
};

}  // namespace collsim::msccl
