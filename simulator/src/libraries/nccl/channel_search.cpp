// A step budget ends most searches, so the order in which GPUs and NICs are tried decides the
// result. That order follows NCCL's.

#include "libraries/nccl/channel_search.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace collsim::nccl {
namespace {

enum class Order : std::uint8_t { free, by_number, as_before };

using GpuList = std::vector<int>;

class Search {
 public:
  Search(const BelievedNode& node, const Terms& terms, int steps, Graph& best)
      : node_(node),
        terms_(terms),
        best_(best),
        steps_(steps),
        left_(node.edge_speeds()),
        channels_(terms.most_channels),
        visited_(terms.most_channels, std::vector<bool>(node.gpus())),
        nic_lists_(node.gpus() + 1) {}

  Attempt run() {
    open_channel();
    return {complete_, std::max(steps_, 0)};
  }

 private:
  Channel& current() { return channels_[count_]; }
  const Channel& previous() const { return channels_[count_ - 1]; }
  bool is_ring() const { return terms_.pattern == Pattern::ring; }
  bool must_pair() const { return is_ring() && terms_.cross_nic == 2 && count_ % 2 == 1; }
  bool is_over() const { return complete_ || steps_ <= 0; }

  const std::vector<int>& nics_to_try(int gpu) {
    std::vector<int>& list = nic_lists_[gpu + 1];
    if (list.empty()) list = node_.nics_to_try(gpu, terms_.type_inter);
    return list;
  }

  /// Runs `then` with `speed` booked along a path, if the path is near enough and has room.
  template <typename Then>
  void across(const BelievedPath& path, const BelievedPath& back, PathType farthest, Speed speed,
              Then then) {
    if (is_over() || path.type > farthest || (!is_ring() && back.type > farthest)) return;
    bool fits = true;
    for (const auto& [edge, per_mille] : path.charges)
      fits &= (left_[edge] -= speed * per_mille / 1000) >= 0;
    hops_ += path.hops;
    if (fits) then();
    hops_ -= path.hops;
    for (const auto& [edge, per_mille] : path.charges) left_[edge] += speed * per_mille / 1000;
  }

  template <typename Then>
  void to_gpu(int from, int to, Then then) {
    across(node_.between(from, to), node_.between(to, from), terms_.type_intra, terms_.intra, then);
  }

  bool take_step() { return !is_over() && steps_-- > 0; }

  void open_channel() {
    if (node_.nics() > 0) {
      const std::vector<int>& nics = nics_to_try(-1);
      for (std::size_t i = 0; i < nics.size(); ++i) enter_by(nics[(count_ + i) % nics.size()]);
      return;
    }
    count_ == 0 ? visit(0, Order::by_number) : visit(previous().gpus.front(), Order::as_before);
    if (count_ > 0 && terms_.same_order) return;
    // NCCL spends its steps on every start, though a ring is the same from any. RCCL has its
    // rings worked out beforehand, and one start leaves enough steps to find as many.
    const int starts = node_.is_amd_gpu() ? 1 : node_.gpus();
    for (int gpu = 0; gpu < starts; ++gpu) visit(gpu, Order::free);
  }

  void enter_by(int nic) {
    if (must_pair() && nic != previous().nic_out) return;
    const auto enter = [&](int gpu, Order order) {
      current().nic_in = nic;
      across(node_.from_nic(nic, gpu), node_.to_nic(gpu, nic), terms_.type_inter, terms_.inter,
             [&] { visit(gpu, order); });
    };
    if (count_ > 0 && terms_.same_order) {
      enter(previous().gpus.front(), Order::as_before);
      return;
    }
    if (count_ == 0 && !node_.has_nvswitch() && !is_over()) {
      constexpr int steps_for_plain_order = 1024;  // on top of the budget
      const int saved = std::exchange(steps_, steps_for_plain_order);
      enter(0, Order::by_number);
      steps_ = saved;
    }
    for (const int gpu : node_.gpus_near(nic)) enter(gpu, Order::free);
  }

  /// How many GPUs the channel holds when it reaches out to a NIC again.
  int length_at_exit() const {
    if (is_ring()) return node_.gpus();
    return terms_.pattern == Pattern::split_tree ? 2 : 1;
  }

  void visit(int gpu, Order order) {
    if (!take_step()) return;
    const int channel = count_;
    channels_[channel].gpus.push_back(gpu);
    visited_[channel][gpu] = true;
    const auto length = std::ssize(current().gpus);
    const bool second_exit = terms_.pattern == Pattern::balanced_tree && length == 2;
    if (node_.nics() > 0 && (length == length_at_exit() || second_exit)) {
      leave_from(gpu, second_exit, order);
    } else {
      go_on_from(gpu, order);
    }
    visited_[channel][gpu] = false;
    channels_[channel].gpus.pop_back();
  }

  bool may_leave_by(int nic, bool second_exit) {
    if (second_exit) return nic == current().nic_out;
    if (must_pair()) return nic == previous().nic_in;
    return nic == current().nic_in || (terms_.cross_nic != 0 && terms_.pattern != Pattern::tree);
  }

  void leave_from(int gpu, bool second_exit, Order order) {
    // A balanced tree's first two GPUs each carry half of the outgoing traffic.
    const Speed speed = terms_.pattern == Pattern::balanced_tree ? terms_.inter / 2 : terms_.inter;
    for (const int nic : nics_to_try(gpu)) {
      if (!may_leave_by(nic, second_exit)) continue;
      across(node_.to_nic(gpu, nic), node_.from_nic(nic, gpu), terms_.type_inter, speed, [&] {
        current().nic_out = nic;
        if (take_step()) go_on_from(gpu, order);
      });
    }
  }

  void go_on_from(int gpu, Order order) {
    const auto length = static_cast<int>(current().gpus.size());
    if (length < node_.gpus()) {
      GpuList next{order == Order::as_before ? previous().gpus[length] : length};
      if (order == Order::free) next = candidates_after(gpu);
      for (const int peer : next) to_gpu(gpu, peer, [&] { visit(peer, order); });
    } else if (is_ring() && node_.nics() == 0) {
      to_gpu(gpu, current().gpus.front(), [&] { close_channel(); });
    } else {
      close_channel();
    }
  }

  /// NVSwitches do best when each GPU talks to few others, so only neighbours are tried.
  GpuList neighbours_of(int gpu) const {
    const int ahead = (gpu + 1) % node_.gpus();
    const int behind = (gpu + node_.gpus() - 1) % node_.gpus();
    GpuList list{ahead};
    if (behind != ahead && terms_.pattern != Pattern::tree)
      list.insert(is_ring() ? list.begin() : list.end(), behind);
    list.erase(
        std::remove_if(list.begin(), list.end(), [&](int peer) { return visited_[count_][peer]; }),
        list.end());
    return list;
  }

  /// From each start, the offsets 0, 1, -1, 2, -2 and so on use links of a full mesh that no other
  /// start uses, if the GPUs are even in number (Walecki's construction).
  int next_in_zigzag() {
    const auto length = static_cast<int>(current().gpus.size());
    const int offset = length % 2 == 1 ? (length + 1) / 2 : node_.gpus() - length / 2;
    return (current().gpus.front() + offset) % node_.gpus();
  }

  GpuList candidates_after(int gpu) {
    if (node_.has_nvswitch()) return neighbours_of(gpu);
    const auto length = std::ssize(current().gpus);
    const bool exit_is_next =
        length + 1 == length_at_exit() || (terms_.pattern == Pattern::balanced_tree && length == 1);
    const bool exit_is_ahead = node_.nics() > 0 && (exit_is_next || length < length_at_exit());
    const auto nearness = [&](int peer) {
      return std::pair(-node_.between(gpu, peer).width / 1000, node_.between(gpu, peer).hops);
    };
    const auto rank = [&](int peer) {
      std::tuple<int, int, int> to_exit;
      if (exit_is_ahead) {
        const BelievedPath& path = node_.from_nic(current().nic_in, peer);
        to_exit = {-path.width / 1000, -node_.pcie_speed(peer) / 1000, path.hops};
      }
      return std::tuple(to_exit, nearness(peer), (peer - gpu + node_.gpus()) % node_.gpus());
    };
    GpuList list;
    for (int peer = 0; peer < node_.gpus(); ++peer) {
      if (!visited_[count_][peer]) list.push_back(peer);
    }
    std::sort(list.begin(), list.end(), [&](int a, int b) { return rank(a) < rank(b); });
    // With nothing else to choose by, the GPUs near the NIC are kept for last.
    if (exit_is_ahead && !exit_is_next && std::ranges::all_of(list, [&](int peer) {
          return nearness(peer) == nearness(list.front());
        })) {
      std::reverse(list.begin(), list.end());
    }
    if (node_.is_amd_gpu() && node_.nics() > 0) {
      const auto first = std::ranges::find(list, next_in_zigzag());
      if (first != list.end()) std::rotate(list.begin(), first, first + 1);
    }
    return list;
  }

  void close_channel() {
    if (!take_step()) return;
    ++count_;
    const std::int64_t total = std::int64_t{count_} * terms_.intra;
    const bool shorter = total == best_.total() && terms_.pattern == best_.terms.pattern &&
                         terms_.cross_nic == best_.terms.cross_nic && hops_ < best_.hops;
    if (count_ >= terms_.least_channels && (total > best_.total() || shorter)) {
      best_ = {terms_, {channels_.begin(), channels_.begin() + count_}, hops_};
      complete_ = count_ == terms_.most_channels;
    }
    if (count_ < terms_.most_channels) open_channel();
    --count_;
  }

  const BelievedNode& node_;
  const Terms& terms_;
  Graph& best_;
  int steps_;
  bool complete_ = false;
  int count_ = 0;
  int hops_ = 0;
  std::vector<Speed> left_;
  std::vector<Channel> channels_;
  std::vector<std::vector<bool>> visited_;
  std::vector<std::vector<int>> nic_lists_;
};

}  // namespace

Attempt search_channels(const BelievedNode& node, const Terms& terms, int steps, Graph& best) {
  return Search(node, terms, steps, best).run();
}

}  // namespace collsim::nccl
