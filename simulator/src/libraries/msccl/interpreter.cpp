#include "libraries/msccl/interpreter.hpp"

#include <algorithm>
#include <utility>

namespace collsim::msccl {
namespace {

/// What fills one slot: some of a step's chunks, or in a repeated program a part of one.
struct Message {
  int first_chunk;
  int chunks;
  Cut cut;
};

/// A slice costs one transfer, its last. Those before it only account for the data of a fused step.
int transfers_for_slice(const Operation& operation) {
  if (!operation.receives) return 1;
  return 1 + (operation.reads ? 1 : 0) + (operation.writes && operation.sends ? 1 : 0);
}

/// Whether the interpreter runs `next` in one pass with `step`.
bool fuses_with(const Step& step, const Step& next) {
  return step.operation.adds_to_target && next.operation.adds_to_target && !step.publishes &&
         next.awaited_block < 0 && step.target == next.target && step.chunks == next.chunks &&
         step.source.buffer == next.source.buffer;
}

class Interpreter {
 public:
  Interpreter(const StepGraph& graph, const Execution& execution)
      : graph_(graph),
        execution_(execution),
        repetitions_(divide_up(execution.chunk, execution.transmission.slicing.chunk)),
        slots_emptied_(graph.connections),
        messages_sent_(graph.connections),
        list_(execution.in_place) {
    number_transfers();
  }

  /// Where each step's transfers start within a repetition, and then where the last one's end.
  const std::vector<TransferId>& firsts() const { return firsts_; }

  TransferList run() {
    for (repetition_ = 0; repetition_ < repetitions_; ++repetition_) {
      for (int index = 0; index < std::ssize(graph_.nodes); ++index) run_step(index);
    }
    return std::move(list_);
  }

 private:
  std::vector<Message> messages_of(const Step& step) const {
    const Slicing& slicing = execution_.transmission.slicing;
    if (!step.operation.moves_data()) return {{0, 0, Cut(0, slicing)}};
    const Bytes part = divide_up(execution_.chunk, repetitions_);
    const auto fitting =
        static_cast<int>(std::clamp<Bytes>(slicing.chunk / execution_.chunk, 1, step.chunks));
    std::vector<Message> messages;
    for (int first = 0; first < step.chunks; first += fitting) {
      const int chunks = std::min(fitting, step.chunks - first);
      messages.push_back({first, chunks, Cut(static_cast<double>(chunks * part), slicing)});
    }
    return messages;
  }

  /// Steps wait for steps later in the list too, so every transfer's number is fixed beforehand.
  void number_transfers() {
    std::int64_t count = 0;
    std::int64_t staged = 0;
    for (int index = 0; index < std::ssize(graph_.nodes); ++index) {
      const Step& step = graph_.step(index);
      const int sender = graph_.nodes[index].sender;
      firsts_.push_back(static_cast<TransferId>(count));
      staging_chunks_.push_back(staged);
      staged += step.chunks;
      for (const Message& message : messages_of(step)) {
        count += message.cut.slices() * transfers_for_slice(step.operation);
        if (sender < 0) continue;
        slots_emptied_[graph_.nodes[sender].connection].push_back(
            static_cast<TransferId>(count - 1));
      }
      if (count > TransferList::most_transfers / repetitions_) {
        throw InputError(
            "at this size, its slices are past the limit of {} transfers. Give a smaller size",
            TransferList::most_transfers);
      }
    }
    firsts_.push_back(static_cast<TransferId>(count));
  }

  TransferId in_repetition(std::int64_t repetition, TransferId id) const {
    return repetition < 0 ? -1 : static_cast<TransferId>(repetition * firsts_.back() + id);
  }

  Wait end_of(int index, std::int64_t repetition) const {
    return sent(in_repetition(repetition, firsts_[index + 1] - 1));
  }

  /// The end of the receive that frees a slot for the connection's next message.
  Wait take_slot(int connection) {
    const int slots = execution_.transmission.slicing.messages_in_flight;
    const std::int64_t earlier = messages_sent_[connection]++ - slots;
    if (slots == 0 || earlier < 0) return sent(-1);
    const std::vector<TransferId>& ends = slots_emptied_[connection];
    return sent(in_repetition(earlier / std::ssize(ends), ends[earlier % std::ssize(ends)]));
  }

  Address address_of(Place place, int rank, Bytes offset) const {
    const Program& program = graph_.program;
    offset += place.chunk * execution_.chunk;
    if (!execution_.in_place || place.buffer == Buffer::scratch) return {place.buffer, offset};
    const bool is_own_piece =
        program.collective ==
        (place.buffer == Buffer::input ? Collective::all_gather : Collective::reduce_scatter);
    if (is_own_piece) offset += rank * (program.chunks / program.ranks() * execution_.chunk);
    return {Buffer::output, offset};
  }

  /// Every message has staging memory of its own. The waits for slots stand for its reuse.
  Address staging_of(int receiver, Bytes offset) const {
    return {Buffer::staging, staging_chunks_[receiver] * execution_.chunk + offset};
  }

  /// Fused sums pay a slice's fixed time once, in the last of them, which does all their work.
  Primitive primitive_of(int index) {
    const StepId id = graph_.nodes[index].id;
    const std::vector<Step>& steps = graph_.program.block_of(id).steps;
    const bool continues =
        id.step + 1 < std::ssize(steps) && fuses_with(steps[id.step], steps[id.step + 1]);
    ++fused_;
    if (continues) return {.mechanism = Mechanism::none};
    Primitive primitive = execution_.transmission.primitive;
    primitive.blocks /= std::exchange(fused_, 0);
    return steps[id.step].operation.moves_data() ? primitive
                                                 : Primitive{.mechanism = Mechanism::none};
  }

  void run_step(int index) {
    const StepGraph::Node& node = graph_.nodes[index];
    const auto steps = static_cast<int>(graph_.program.block_of(node.id).steps.size());
    waits_ = {node.id.step > 0 ? end_of(index - 1, repetition_)
                               : end_of(index + steps - 1, repetition_ - 1)};
    if (node.awaited >= 0) waits_.push_back(end_of(node.awaited, repetition_));
    const Primitive primitive = primitive_of(index);
    int slices = 0;
    for (const Message& message : messages_of(graph_.step(index))) {
      if (node.connection >= 0) waits_.push_back(take_slot(node.connection));
      const ByteRange chunks{message.first_chunk * execution_.chunk,
                             message.chunks * execution_.chunk};
      for (int slice = 0; slice < message.cut.slices(); ++slice) {
        ++slices;
        if (node.sender >= 0) {
          const int sends = slices * transfers_for_slice(graph_.step(node.sender).operation);
          waits_.push_back(arrived(in_repetition(repetition_, firsts_[node.sender] + sends - 1)));
        }
        run_slice(index, chunks.part(repetition_, repetitions_).part(slice, message.cut.slices()),
                  primitive, message.cut);
      }
    }
  }

  void run_slice(int index, ByteRange range, const Primitive& primitive, const Cut& cut) {
    const StepGraph::Node& node = graph_.nodes[index];
    const Step& step = graph_.step(index);
    const Operation& operation = step.operation;
    const int rank = node.id.rank;
    const Address source = address_of(step.source, rank, range.offset);
    const Address target = address_of(step.target, rank, range.offset);
    const Address data = operation.receives ? staging_of(index, range.offset) : source;
    const auto within_rank = [&](Address from, Address to, Effect effect, const Primitive& by) {
      add({rank, rank, from, to, range.size, effect, by});
    };
    constexpr Primitive at_no_cost{.mechanism = Mechanism::none};
    if (operation.receives && operation.reads) {
      within_rank(source, data, Effect::reduce, at_no_cost);
    }
    if (!operation.sends) {
      within_rank(data, target, operation.adds_to_target ? Effect::reduce : Effect::copy,
                  primitive);
      return;
    }
    if (operation.writes) within_rank(data, target, Effect::copy, at_no_cost);
    const Block& block = graph_.program.block_of(node.id);
    add({.from = rank,
         .to = block.sends_to,
         .source = data,
         .target = staging_of(node.receiver, range.offset),
         .bytes = range.size,
         .primitive = primitive,
         .channel = block.channel,
         .connection = node.connection,
         .slices_in_message = cut.slices_in_message});
  }

  void add(const Transfer& transfer) { waits_ = {sent(list_.add(transfer, waits_))}; }

  const StepGraph& graph_;
  const Execution& execution_;
  std::int64_t repetitions_;
  std::vector<TransferId> firsts_;
  std::vector<std::int64_t> staging_chunks_;
  std::vector<std::vector<TransferId>> slots_emptied_;  ///< by connection, in one repetition

  std::int64_t repetition_ = 0;
  std::vector<std::int64_t> messages_sent_;
  int fused_ = 0;
  std::vector<Wait> waits_;  ///< of the current block's next transfer
  TransferList list_;
};

}  // namespace

TransferList interpret(const std::shared_ptr<const StepGraph>& graph, const Execution& execution) {
  Interpreter interpreter(*graph, execution);
  TransferList list = interpreter.run();
  list.set_names([graph, firsts = interpreter.firsts()](TransferId id) {
    const auto after = std::ranges::upper_bound(firsts, id % firsts.back());
    const auto index = static_cast<int>(after - firsts.begin()) - 1;
    return fmt::format("{} (line {})", graph->name_of(index), graph->step(index).line);
  });
  return list;
}

}  // namespace collsim::msccl
