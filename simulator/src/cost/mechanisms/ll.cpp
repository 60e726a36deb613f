// NCCL's LL: blocks write 8 bytes of flags beside each 8 of data, and so need no fence.

#include "cost/mechanisms/kernel.hpp"

namespace collsim {
namespace {

class LlModel final : public KernelModel {
 public:
  LlModel() : KernelModel({Parameter::ll_step, Parameter::ll_latency, Parameter::ll_rate}) {}

  double wire_bytes(double payload) const override { return 2 * payload; }

  /// The sending proxy reads every flag, so the buffer lies in host memory.
  LocalRoute route_to_nic(const End& from, int nic, LocalRoute usual) const override {
    const LocalRoute staged = from.routes->through_host(from.device, nic, from.device);
    return staged.reach.type != PathType::none ? staged : usual;
  }
  double add_nic_work(HopBuilder& hop, const NicUse& use, double message) const override {
    const double reading = use.sends ? hop.move.bytes / hop(Parameter::nic_ll_rate, use.part()) : 0;
    return reading + KernelModel::add_nic_work(hop, use, message);
  }
};

}  // namespace

const MechanismModel& ll_model() {
  static const LlModel model;
  return model;
}

}  // namespace collsim
