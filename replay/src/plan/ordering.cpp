// NCCL can deadlock unless every GPU issues the calls of all its communicators in one common order,
// and MPI's blocking calls need the same. Batches that calls link are therefore issued as one step,
// and steps in the order in which the trace's own times would start them.

#include <algorithm>
#include <deque>
#include <map>
#include <queue>

#include "plan/stages.hpp"

namespace collsim::replay {
namespace {

bool is_pair(const Transfer& transfer) {
  return transfer.kind == OperationKind::send || transfer.kind == OperationKind::receive;
}

InputError no_order_for(const Plan& plan, std::span<const int> stuck) {
  constexpr std::size_t most_shown = 6;
  std::string text;
  for (const int batch : stuck.first(std::min(stuck.size(), most_shown))) {
    text += fmt::format("\n  rank {}, {}", plan.batches[batch].rank,
                        plan.describe(plan.batches[batch]));
  }
  return InputError(
      "no order of issue lets these calls end, so the replay could hang:{}\nIssue the calls in the "
      "same order on every rank, inside groups and across streams too",
      text);
}

class Sequencer {
 public:
  explicit Sequencer(Plan& plan)
      : plan_(plan),
        linked_(linked_batches(plan)),
        nodes_(plan.batches.size()),
        unready_parts_(plan.calls.size()) {
    // A communicator's calls match in the order of their issue, whatever their streams.
    std::map<std::tuple<int, int, OperationKind, int>, int> latest;
    for (int b = 0; b < std::ssize(nodes_); ++b) {
      nodes_[linked_[b]].linked.push_back(b);
      ++nodes_[linked_[b]].unready_linked;
      for (const int earlier : plan.batches[b].after) wait(b, earlier);
    }
    for (const PlanCall& call : plan.calls) {
      for (const TransferAt part : call.parts) {
        const Transfer& transfer = plan.transfer(part);
        ++unready_parts_[transfer.call];
        const auto key =
            is_pair(transfer)
                ? std::tuple(transfer.communicator, transfer.place, transfer.kind, transfer.peer)
                : std::tuple(transfer.communicator, transfer.place, OperationKind::collective, 0);
        const auto found = latest.emplace(key, part.batch).first;
        if (found->second != part.batch) wait(part.batch, std::exchange(found->second, part.batch));
      }
    }
  }

  std::vector<int> sequence() {
    for (int b = 0; b < std::ssize(nodes_); ++b) {
      if (nodes_[b].unmet == 0) mark_ready(b);
    }
    while (!ready_sets_.empty() || !ready_calls_.empty()) {
      if (!ready_sets_.empty()) {
        const int set = ready_sets_.top().second;
        ready_sets_.pop();
        issue(nodes_[set].linked);
        continue;
      }
      // Part of a set waits for the rest of it, as where a rank passes on what a group sent it.
      const std::vector<TransferAt>& parts = plan_.calls[ready_calls_.front()].parts;
      std::vector<int> batches(parts.size());
      std::ranges::transform(parts, batches.begin(), &TransferAt::batch);
      ready_calls_.pop_front();
      plan_.has_split_calls |= issue(batches);
    }
    if (order_.size() == nodes_.size()) return std::move(order_);
    std::vector<int> stuck;
    for (int b = 0; b < std::ssize(nodes_); ++b) {
      const Batch& batch = plan_.batches[b];
      if (nodes_[b].is_issued || batch.transfers.empty()) continue;
      if (stuck.empty() || plan_.batches[stuck.back()].rank != batch.rank) stuck.push_back(b);
    }
    throw no_order_for(plan_, stuck);
  }

 private:
  struct Node {
    std::vector<int> waiting;  ///< for this batch
    int unmet = 0;
    Seconds ready{};
    bool is_issued = false;
    // Of the batch that stands for a linked set.
    std::vector<int> linked;
    int unready_linked = 0;
    Seconds all_ready{};
  };

  void wait(int batch, int earlier) {
    nodes_[earlier].waiting.push_back(batch);
    ++nodes_[batch].unmet;
  }

  void mark_ready(int batch) {
    Node& set = nodes_[linked_[batch]];
    set.all_ready = std::max(set.all_ready, nodes_[batch].ready);
    if (--set.unready_linked == 0) ready_sets_.emplace(set.all_ready, linked_[batch]);
    for (const Transfer& transfer : plan_.batches[batch].transfers) {
      if (--unready_parts_[transfer.call] == 0) ready_calls_.push_back(transfer.call);
    }
  }

  /// Makes a step of those that are not yet issued. False if there are none.
  bool issue(std::span<const int> batches) {
    const std::size_t first = order_.size();
    for (const int b : batches) {
      if (std::exchange(nodes_[b].is_issued, true)) continue;
      plan_.batches[b].step = steps_;
      order_.push_back(b);
    }
    for (const int b : std::span(order_).subspan(first)) {
      Seconds length = plan_.batches[b].compute;
      for (const Transfer& transfer : plan_.batches[b].transfers) {
        length = std::max(length, plan_.calls[transfer.call].recorded_transit);
      }
      const Seconds end = nodes_[linked_[b]].all_ready + length;
      for (const int later : nodes_[b].waiting) {
        nodes_[later].ready = std::max(nodes_[later].ready, end);
        if (--nodes_[later].unmet == 0) mark_ready(later);
      }
    }
    if (order_.size() == first) return false;
    ++steps_;
    return true;
  }

  using ReadySet = std::pair<Seconds, int>;

  Plan& plan_;
  std::vector<int> linked_;
  std::vector<Node> nodes_;
  std::vector<int> unready_parts_;  ///< by call
  std::priority_queue<ReadySet, std::vector<ReadySet>, std::greater<>> ready_sets_;
  std::deque<int> ready_calls_;
  std::vector<int> order_;
  int steps_ = 0;
};

/// Each rank posts a step's sends and receives at once, and makes its collectives one by one.
class SerialRun {
 public:
  explicit SerialRun(const Plan& plan)
      : plan_(plan), ranks_(plan.trace->ranks), arrivals_(plan.calls.size()) {
    for (int b = 0; b < std::ssize(plan.batches); ++b) {
      const Batch& batch = plan.batches[b];
      for (int slot = 0; slot < std::ssize(batch.transfers); ++slot) {
        ranks_[batch.rank].transfers.push_back({b, slot});
      }
    }
  }

  /// The batch at which each rank that does not finish stands.
  std::vector<int> run() {
    for (RankState& rank : ranks_) enter_step(rank);
    while (!met_.empty()) {
      const PlanCall& call = plan_.calls[met_.back()];
      met_.pop_back();
      for (const TransferAt part : call.parts) {
        RankState& rank = ranks_[plan_.batches[part.batch].rank];
        if (--rank.unfinished == 0) {
          enter_step(rank);
        } else if (!is_pair(plan_.transfer(part))) {
          arrive_at_next_collective(rank);
        }
      }
    }
    std::vector<int> stuck;
    for (const RankState& rank : ranks_) {
      if (rank.unfinished > 0) stuck.push_back(rank.transfers[rank.first].batch);
    }
    return stuck;
  }

 private:
  struct RankState {
    std::vector<TransferAt> transfers;
    // Of those in its current step.
    std::size_t first = 0;
    std::size_t next = 0;
    std::size_t end = 0;
    std::size_t unfinished = 0;
  };

  void arrive(int call) {
    if (++arrivals_[call] == plan_.calls[call].parts.size()) met_.push_back(call);
  }

  void arrive_at_next_collective(RankState& rank) {
    while (rank.next < rank.end) {
      const Transfer& transfer = plan_.transfer(rank.transfers[rank.next++]);
      if (!is_pair(transfer)) return arrive(transfer.call);
    }
  }

  void enter_step(RankState& rank) {
    const auto step_of = [&](std::size_t i) { return plan_.batches[rank.transfers[i].batch].step; };
    rank.first = rank.next = rank.end;
    while (rank.end < rank.transfers.size() && step_of(rank.end) == step_of(rank.first)) {
      const Transfer& transfer = plan_.transfer(rank.transfers[rank.end++]);
      if (is_pair(transfer)) arrive(transfer.call);
    }
    rank.unfinished = rank.end - rank.first;
    arrive_at_next_collective(rank);
  }

  const Plan& plan_;
  std::vector<RankState> ranks_;
  std::vector<std::size_t> arrivals_;  ///< by call
  std::vector<int> met_;
};

}  // namespace

void order_batches(Plan& plan) {
  std::vector<Batch> kept;
  // By drafted batch: the kept ones that must end for it to have ended.
  std::vector<std::vector<int>> ends(plan.batches.size());
  for (const int b : Sequencer(plan).sequence()) {
    Batch& batch = plan.batches[b];
    std::map<int, int> latest;  // by stream
    for (const int earlier : batch.after) {
      for (const int end : ends[earlier]) {
        latest[kept[end].stream] = std::max(latest[kept[end].stream], end);
      }
    }
    if (batch.transfers.empty() && batch.compute == Seconds()) {
      for (const auto& [stream, end] : latest) ends[b].push_back(end);
      continue;
    }
    latest.erase(batch.stream);
    batch.after.clear();
    for (const auto& [stream, end] : latest) batch.after.push_back(end);
    ends[b] = {static_cast<int>(kept.size())};
    kept.push_back(std::move(batch));
  }
  plan.batches = std::move(kept);
  for (PlanCall& call : plan.calls) {
    for (TransferAt& part : call.parts) part.batch = ends[part.batch].front();
  }
}

void check_serial_run(const Plan& plan) {
  const std::vector<int> stuck = SerialRun(plan).run();
  if (!stuck.empty()) throw no_order_for(plan, stuck);
}

}  // namespace collsim::replay
