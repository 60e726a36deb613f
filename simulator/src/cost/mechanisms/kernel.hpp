#pragma once

#include "cost/mechanisms/mechanism.hpp"

namespace collsim {

/// Thread blocks move the bytes, and a proxy thread on the host drives the NIC. NCCL's three
/// protocols are of this kind.
class KernelModel : public MechanismModel {
 public:
  struct Parameters {
    Parameter step;
    Parameter latency;
    /// Of one block: towards a peer, within its GPU's memory, and among several peers at once.
    Parameter rate;
    Parameter local_rate = rate;
    Parameter exchange_rate = Parameter::exchange_ll_rate;
  };

  explicit KernelModel(Parameters parameters) : parameters_(parameters) {}

  void price_copy(HopBuilder& hop, const End& end) const override;
  void price_peer(HopBuilder& hop, const End& from, const End& to) const override;
  void fill_send_buffer(HopBuilder& hop, const End& from, const LocalRoute& route,
                        bool is_staged) const override;
  int connections(const HopBuilder& hop, const NicUse& use) const override;
  double add_nic_work(HopBuilder& hop, const NicUse& use, double message) const override;

 private:
  void add_blocks(HopBuilder& hop, const End& from, bool is_local) const;

  Parameters parameters_;
};

}  // namespace collsim
