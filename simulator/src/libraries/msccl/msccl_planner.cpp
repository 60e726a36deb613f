#include "libraries/msccl/msccl_planner.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/simulator/libraries/nccl/settings.hpp"
#include "collsim/topology/catalogue.hpp"
#include "libraries/msccl/interpreter.hpp"
#include "libraries/msccl/read_program.hpp"
#include "schedule/event_order.hpp"
#include "schedule/verifier.hpp"

namespace collsim {
namespace msccl {
namespace {

/// NCCL's eight slots, and its slices within them. Simple takes four slots at a time.
Transmission transmission_for(const Program& program, Bytes simple_buffer) {
  constexpr int full_block = 512;
  const double blocks = program.threads > 0 ? std::min(1.0, 1.0 * program.threads / full_block) : 1;
  const Primitive primitive{.mechanism = program.protocol, .blocks = blocks};
  if (program.protocol == Mechanism::ll) {
    return {primitive, {.chunk = 32 * KiB, .slice = 4 * KiB, .sends_whole_chunks = true}};
  }
  if (program.protocol == Mechanism::ll128) {
    return {primitive, {.chunk = 576'000, .slice = 38'400, .sends_whole_chunks = true}};
  }
  return {primitive,
          {.chunk = simple_buffer / 2,
           .slice = simple_buffer / 2,
           .halve_above = simple_buffer / 128,
           .messages_in_flight = 2}};
}

void check_fit(const Program& program, const Communicator& communicator,
               const LibraryOptions& options) {
  const std::string library = folded(options.name());
  if (library != "nccl" && library != "rccl") {
    throw InputError("MSCCL's XML runs inside nccl or rccl, not {}. Change {}",
                     quote(options.name()), flag::library);
  }
  if (maker_of(communicator.gpu_of(0)) == Maker::huawei) {
    throw InputError("MSCCL does not run on {}. Choose another topology",
                     quote(communicator.gpu_of(0).model));
  }
  if (program.ranks() != communicator.ranks()) {
    throw InputError("it is for {} ranks, not {}. Change {} or {}", program.ranks(),
                     communicator.ranks(), flag::nodes, flag::gpus_per_node);
  }
  if (!options.protocol.empty() && protocol_names().parse(options.protocol) != program.protocol) {
    throw InputError("its protocol is {}, not {}. Drop {}, or change proto in the file",
                     protocol_names().name_of(program.protocol), quote(options.protocol),
                     flag::protocol);
  }
  if (options.channels > 0 && options.channels != program.channels) {
    throw InputError("it has {}, not {}. Drop {}", counted(program.channels, "channel"),
                     options.channels, flag::channels);
  }
}

class MscclPlanner : public Planner {
 public:
  MscclPlanner(Program program, const Communicator& communicator, const nccl::Settings& settings)
      : transmission_(transmission_for(program, settings.buffer)),
        graph_(std::make_shared<StepGraph>(std::move(program))),
        routes_(routes_for(communicator, settings.routes)) {
    if (!has_root()) verify_for(0);
  }

  Plan plan(const Call& call) const override {
    const Program& program = graph_->program;
    if (has_root() && call.collective == program.collective) verify_for(call.root);
    return located({program.file}, [&] { return plan_verified(call); });
  }

  std::vector<Plan> alternatives(const Call& call) const override { return {plan(call)}; }

 private:
  /// The file does not state its root, so such a program is verified against each call's.
  bool has_root() const {
    const Collective collective = graph_->program.collective;
    return collective == Collective::broadcast || collective == Collective::reduce;
  }

  /// Every byte of a chunk goes the same way, so chunks of one byte prove all sizes.
  void verify_for(int root) const {
    const Program& program = graph_->program;
    const Call call{program.collective, program.chunks, DataType::int8, root};
    for (const bool in_place : {true, false}) {
      if (!(in_place ? program.in_place : program.out_of_place)) continue;
      const Execution execution{.in_place = in_place,
                                .transmission = {.slicing = {.messages_in_flight = 0}}};
      try {
        verify(interpret(graph_, execution), call, program.ranks());
      } catch (const InputError& error) {
        throw InputError("{}: run {} place{} with one byte in each chunk, {}", program.file,
                         in_place ? "in" : "out of",
                         has_root() ? fmt::format(" for root {}", root) : "", error.what());
      }
    }
  }

  Plan plan_verified(const Call& call) const {
    const Program& program = graph_->program;
    if (call.collective != program.collective) {
      throw InputError("it is an algorithm for {}, not {}. Change {}", name_of(program.collective),
                       name_of(call.collective), flag::collective);
    }
    if (call.pair_sizes) throw InputError("its chunks are equal. Give an even alltoall");
    const Bytes chunk = call.piece(program.chunks);
    TransferList transfers = interpret(graph_, {chunk, program.in_place, transmission_});
    check_slots(transfers, call);
    Plan plan{.algorithm = program.name,
              .protocol = std::string(protocol_names().name_of(program.protocol)),
              .channels = program.channels,
              .chunk = std::min(chunk, transmission_.slicing.chunk),
              .reason = reason(call.size, chunk * program.chunks),
              .schedule = std::move(transfers),
              .wiring = {&routes_}};
    if (program.protocol == Mechanism::ll128) plan.startup.push_back(Parameter::ll128_setup);
    if (program.protocol == Mechanism::simple) plan.startup.push_back(Parameter::simple_setup);
    return plan;
  }

  /// How many slots a step takes depends on the size, so a verified program may still hang.
  void check_slots(const TransferList& transfers, const Call& call) const {
    try {
      const EventOrder order(transfers);
    } catch (const InputError& error) {
      throw InputError(
          "at {}, a connection holds {} messages, and senders stall for want of a receive: {}",
          format_size(call.size), transmission_.slicing.messages_in_flight, error.what());
    }
  }

  std::string reason(Bytes size, Bytes padded) const {
    const Program& program = graph_->program;
    std::string text = fmt::format("{} was asked for, and is verified", program.file);
    if (size < program.least_size || size >= program.size_limit) {
      text += ". MSCCL would leave this size to NCCL, as it is outside minBytes to maxBytes";
    }
    if (padded != size) {
      text += fmt::format(". It is padded to {} bytes, as MSCCL needs {} equal chunks", padded,
                          program.chunks);
    }
    return text;
  }

  Transmission transmission_;
  std::shared_ptr<const StepGraph> graph_;
  std::vector<NodeRoutes> routes_;
};

}  // namespace
}  // namespace msccl

std::unique_ptr<Planner> make_msccl_planner(const TextFile& file, const Communicator& communicator,
                                            const LibraryOptions& options, Warnings& warnings) {
  msccl::Program program = msccl::read_program(file);
  located({file.name}, [&] { msccl::check_fit(program, communicator, options); });
  const bool is_nccl = folded(options.name()) == "nccl";
  const nccl::Rules rules = nccl::rules_for(is_nccl ? options.version() : "", warnings);
  return std::make_unique<msccl::MscclPlanner>(
      std::move(program), communicator,
      nccl::read_settings(communicator, rules, {.settings = options.settings}, warnings));
}

}  // namespace collsim
