// NCCL's Simple: blocks copy the data, fence, and then raise a counter.

#include "collsim/topology/catalogue.hpp"
#include "cost/mechanisms/kernel.hpp"

namespace collsim {
namespace {

class SimpleModel final : public KernelModel {
 public:
  SimpleModel()
      : KernelModel({Parameter::simple_step, Parameter::simple_latency, Parameter::simple_rate,
                     Parameter::copy_rate, Parameter::exchange_rate}) {}

  /// The receiving proxy confirms that the data has come, and before Hopper also flushes it.
  double add_nic_work(HopBuilder& hop, const NicUse& use, double message) const override {
    if (!use.sends) {
      hop.add_latency(hop(Parameter::completion_latency, use.part()));
      const int capability = compute_capability(use.end.domain->graph->devices()[use.end.device]);
      if (!use.is_staged && capability > 0 && capability < 90)
        hop.add_latency(hop(Parameter::flush_latency, use.part()));
    }
    return KernelModel::add_nic_work(hop, use, message);
  }
};

}  // namespace

const MechanismModel& simple_model() {
  static const SimpleModel model;
  return model;
}

}  // namespace collsim
