#include "libraries/msccl/step_graph.hpp"

#include <map>
#include <tuple>

#include "collsim/core/text.hpp"

namespace collsim::msccl {
namespace {

/// Sender, receiver and channel.
using ConnectionKey = std::tuple<int, int, int>;

struct Connection {
  std::vector<int> sends;
  std::vector<int> receives;
  /// The thread blocks at its ends, where there are any.
  int sending_block = -1;
  int receiving_block = -1;
};

[[noreturn]] void refuse(const StepGraph& graph, int index, std::string_view fault) {
  const Location where{graph.program.file, graph.step(index).line};
  throw InputError("{}", where.prefix(fmt::format("{}: {}", graph.name_of(index), fault)));
}

/// A flag holds the last published step, so any later one also ends the wait.
int find_awaited(const StepGraph& graph, int index, const std::vector<int>& first_of_block) {
  const Step& step = graph.step(index);
  const std::vector<Block>& blocks = graph.program.blocks[graph.nodes[index].id.rank];
  if (step.awaited_block >= std::ssize(blocks)) {
    refuse(graph, index,
           fmt::format("it waits for thread block {}, which this rank lacks. Correct depid",
                       step.awaited_block));
  }
  const Block& block = blocks[step.awaited_block];
  for (int s = step.awaited_step; s < std::ssize(block.steps); ++s) {
    if (block.steps[s].publishes) return first_of_block[step.awaited_block] + s;
  }
  const bool exists = step.awaited_step < std::ssize(block.steps);
  refuse(graph, index,
         fmt::format("it waits for step {} of thread block {} (line {}), which {}",
                     step.awaited_step, step.awaited_block, block.line,
                     exists ? "is never published. Set hasdep=\"1\" on that step"
                            : "is missing. Restore it, or correct deps"));
}

void check_both_ends(const StepGraph& graph, ConnectionKey key, const Connection& connection) {
  const auto& [sends, receives, sending_block, receiving_block] = connection;
  if (sends.size() == receives.size()) return;
  const auto [from, to, channel] = key;
  const bool lacks_send = sends.size() < receives.size();
  const auto pairs = static_cast<int>(std::min(sends.size(), receives.size()));
  const int peer = lacks_send ? from : to;
  const int block = lacks_send ? sending_block : receiving_block;
  const std::string other_end = block < 0
                                    ? "no thread block for it"
                                    : fmt::format("only {} in thread block {} (line {})",
                                                  counted(pairs, lacks_send ? "send" : "receive"),
                                                  block, graph.program.blocks[peer][block].line);
  refuse(graph, (lacks_send ? receives : sends)[pairs],
         fmt::format("it {} rank {} on channel {}, which has {}. Add the missing step there",
                     lacks_send ? "receives from" : "sends to", peer, channel, other_end));
}

/// Messages on a connection pair up first in, first out.
void pair_messages(StepGraph& graph, const Connection& connection) {
  for (std::size_t i = 0; i < connection.sends.size(); ++i) {
    const int send = connection.sends[i];
    const int receive = connection.receives[i];
    if (graph.step(send).chunks != graph.step(receive).chunks) {
      refuse(graph, receive,
             fmt::format("it receives {}, but {} (line {}) sends {}. Make their cnt equal",
                         counted(graph.step(receive).chunks, "chunk"), graph.name_of(send),
                         graph.step(send).line, graph.step(send).chunks));
    }
    graph.nodes[send].receiver = receive;
    graph.nodes[send].connection = graph.connections;
    graph.nodes[receive].sender = send;
  }
  ++graph.connections;
}

}  // namespace

StepGraph::StepGraph(Program read) : program(std::move(read)) {
  std::map<ConnectionKey, Connection> ends;
  std::vector<std::vector<int>> first_of_block(program.ranks());
  for (int rank = 0; rank < program.ranks(); ++rank) {
    for (int b = 0; b < std::ssize(program.blocks[rank]); ++b) {
      const Block& block = program.blocks[rank][b];
      Connection& out = ends[{rank, block.sends_to, block.channel}];
      Connection& in = ends[{block.receives_from, rank, block.channel}];
      out.sending_block = in.receiving_block = b;
      first_of_block[rank].push_back(static_cast<int>(nodes.size()));
      for (int s = 0; s < std::ssize(block.steps); ++s) {
        const auto index = static_cast<int>(nodes.size());
        if (block.steps[s].operation.sends) out.sends.push_back(index);
        if (block.steps[s].operation.receives) in.receives.push_back(index);
        nodes.push_back({.id = {rank, b, s}});
      }
    }
  }
  for (const auto& [key, connection] : ends) check_both_ends(*this, key, connection);
  for (const auto& [key, connection] : ends) pair_messages(*this, connection);
  for (int index = 0; index < std::ssize(nodes); ++index) {
    if (step(index).awaited_block < 0) continue;
    nodes[index].awaited = find_awaited(*this, index, first_of_block[nodes[index].id.rank]);
  }
}

std::string StepGraph::name_of(int index) const {
  const auto [rank, block, step] = nodes[index].id;
  return fmt::format("rank {}, thread block {}, step {}", rank, block, step);
}

}  // namespace collsim::msccl
