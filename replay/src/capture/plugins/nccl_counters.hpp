// NCCL's GPU numbers the pieces of work on each channel, and files their times under those numbers.
// The host counts along to fetch them. Up to 2.30 it skips a send to oneself, which the GPU counts.
// From then on, that send's channels report the times of earlier calls.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace collsim::capture::nccl {

/// Tells on which of a communicator's channels the two counts still agree.
class WorkCounters {
 public:
  static constexpr int most_channels = 64;

  /// A send to oneself takes the first channels. Before 2.28 it spreads evenly over all for sends.
  explicit WorkCounters(bool spreads_sends) : spreads_sends_(spreads_sends) {}

  /// `self_channels` is 0 unless the call is a send to oneself. Within its own launch the times are
  /// still those of the right kernel.
  void add_call(std::int64_t call, std::int64_t launch, int self_channels) {
    if (launch != launch_ && widest_ > (skips_.empty() ? 0 : skips_.back().channels)) {
      skips_.push_back({call, widest_});
    }
    launch_ = launch;
    widest_ = std::max(widest_, self_channels);
  }

  /// NCCL does not say how many channels its sends have, so the highest that they use stands in.
  void add_message_channel(int channel) {
    send_channels_ = std::max(send_channels_, std::bit_ceil(static_cast<unsigned>(channel) + 1));
  }

  bool is_in_step(std::int64_t call, int channel) const {
    int skipped = 0;
    for (const Skip& skip : skips_) skipped = skip.first_call <= call ? skip.channels : skipped;
    if (!spreads_sends_ || skipped <= 1) return channel >= skipped;
    const unsigned stride = send_channels_ / std::bit_ceil(static_cast<unsigned>(skipped));
    return stride > 1 && channel % stride != 0;
  }

 private:
  struct Skip {
    std::int64_t first_call;
    int channels;
  };

  bool spreads_sends_;
  std::int64_t launch_ = -1;
  int widest_ = 0;
  unsigned send_channels_ = 1;
  std::vector<Skip> skips_;  ///< each wider than the one before
};

}  // namespace collsim::capture::nccl
