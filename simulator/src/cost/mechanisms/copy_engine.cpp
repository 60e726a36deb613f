// A copy engine, or an RDMA write straight from the data: a fixed time, and then the links' rate.

#include "cost/mechanisms/mechanism.hpp"

namespace collsim {
namespace {

class CopyEngineModel final : public MechanismModel {
 public:
  Parameter scale_up_efficiency() const override { return Parameter::dma_efficiency; }

  void price_copy(HopBuilder& hop, const End& end) const override {
    hop.leg().overhead = Seconds(hop(Parameter::dma_step, end.part()));
    hop.take_at_least(hop.move.bytes / hop(Parameter::memory_rate, end.part()));
  }
  void price_peer(HopBuilder& hop, const End& from, const End& to) const override {
    hop.leg().overhead = Seconds(hop(Parameter::dma_step, from.part()));
    hop.add_peer_route(from, to, Parameter::dma_latency);
  }
};

}  // namespace

const MechanismModel& copy_engine_model() {
  static const CopyEngineModel model;
  return model;
}

}  // namespace collsim
