#include "libraries/msccl/read_program.hpp"

#include <algorithm>
#include <map>

#include "collsim/core/text.hpp"
#include "collsim/core/xml_reader.hpp"

namespace collsim::msccl {
namespace {

// MSCCL's own limits.
constexpr int most_blocks = 216;
constexpr int most_steps_in_block = 256;
constexpr int most_chunks_in_step = 71;
constexpr int most_chunks = 32768;  // offsets have 16 bits
constexpr int most_channels = 32;
constexpr int most_peers_on_channel = 32;

// Ours, which keep verification to seconds.
constexpr int most_ranks = 1024;
constexpr int most_steps = 200'000;

const NameTable<Operation>& operation_names() {
  static const NameTable<Operation> names(
      "step type", {{"s", {.reads = true, .sends = true}},
                    {"r", {.receives = true, .writes = true}},
                    {"rcs", {.receives = true, .writes = true, .sends = true}},
                    {"rrc", {.receives = true, .reads = true, .writes = true}},
                    {"rrs", {.receives = true, .reads = true, .sends = true}},
                    {"rrcs", {.receives = true, .reads = true, .writes = true, .sends = true}},
                    {"cpy", {.reads = true, .writes = true}},
                    {"re", {.reads = true, .writes = true, .adds_to_target = true}},
                    {"nop", {}}});
  return names;
}

const NameTable<Buffer>& buffer_names() {
  static const NameTable<Buffer> names(
      "buffer", {{"i", Buffer::input}, {"o", Buffer::output}, {"s", Buffer::scratch}});
  return names;
}

std::string_view text_of(pugi::xml_node element, const char* name) {
  const pugi::xml_attribute attribute = element.attribute(name);
  if (!attribute) throw InputError("<{}> has no {}. Add that attribute", element.name(), name);
  return attribute.value();
}

int count_of(pugi::xml_node element, const char* name, int least, int most) {
  return parse_count(text_of(element, name), name, least, most);
}

Bytes size_or(pugi::xml_node element, const char* name, Bytes otherwise) {
  if (!element.attribute(name)) return otherwise;
  const auto size = to_integer(trim(text_of(element, name)));
  if (size && *size >= 0) return *size;
  throw InputError("{} is {}. Give a number of bytes", name, quote(text_of(element, name)));
}

Collective parse_collective(std::string_view text) {
  using enum Collective;
  const auto collective = collective_names().find(text);
  for (const Collective known :
       {all_reduce, all_gather, reduce_scatter, alltoall, broadcast, reduce}) {
    if (collective == known) return known;
  }
  throw InputError(
      "coll is {}, whose result cannot be verified. Give allreduce, allgather, reduce_scatter, "
      "alltoall, broadcast or reduce",
      quote(text));
}

class Reader {
 public:
  explicit Reader(const TextFile& file) : file_(file), document_(file) {}

  Program read() && {
    try {
      read_algorithm(document_.root());
    } catch (const InputError& error) {
      throw InputError("{}", Location{file_.name, line_}.prefix(subject_ + error.what()));
    }
    return std::move(program_);
  }

 private:
  /// Elements come in the file's order, so that each line is counted once.
  void enter(pugi::xml_node element, std::string_view expected, std::string subject) {
    const auto start = file_.text.begin();
    lines_counted_ +=
        static_cast<int>(std::count(start + offset_, start + element.offset_debug(), '\n'));
    offset_ = element.offset_debug();
    blame(lines_counted_, std::move(subject));
    if (element.name() != expected) {
      throw InputError(
          "found {} where <{}> is due. MSCCL's XML nests algo, gpu, tb and step",
          quote(element.type() == pugi::node_element ? element.name() : trim(element.value())),
          expected);
    }
    for (const pugi::xml_attribute attribute : element.attributes()) {
      if (element.attribute(attribute.name()) == attribute) continue;
      throw InputError("{} is given twice. Remove one", quote(attribute.name()));
    }
  }

  void blame(int line, std::string subject) {
    line_ = line;
    subject_ = std::move(subject);
  }

  void read_algorithm(pugi::xml_node algo) {
    enter(algo, "algo", "");
    const int line = line_;
    read_heading(algo);
    std::vector<bool> seen(program_.ranks());
    for (const pugi::xml_node gpu : algo.children()) {
      enter(gpu, "gpu", "");
      const int rank = count_of(gpu, "id", 0, program_.ranks() - 1);
      if (seen[rank]) throw InputError("a second <gpu> has id {}. Renumber it", rank);
      seen[rank] = true;
      read_gpu(gpu, rank);
    }
    blame(line, "");
    if (const auto absent = std::find(seen.begin(), seen.end(), false); absent != seen.end()) {
      throw InputError("rank {} has no <gpu>. Add it, or lower ngpus", absent - seen.begin());
    }
    if (const pugi::xml_node next = algo.next_sibling(); next.type() == pugi::node_element) {
      blame(document_.location(next).line, "");
      throw InputError("{} follows the algorithm. Keep one in each file", quote(next.name()));
    }
  }

  void read_heading(pugi::xml_node algo) {
    constexpr std::size_t longest_name = 63;
    const std::string_view name = trim(algo.attribute("name").value());
    program_ = {.file = file_.name,
                .name = name.empty() || name.size() > longest_name ? "msccl" : printable(name),
                .collective = parse_collective(text_of(algo, "coll")),
                .protocol = protocol_names().parse(text_of(algo, "proto")),
                .channels = count_of(algo, "nchannels", 1, most_channels),
                .chunks = count_of(algo, "nchunksperloop", 1, most_chunks),
                .threads = algo.attribute("nthreads") ? count_of(algo, "nthreads", 0, 1024) : 0,
                .in_place = count_of(algo, "inplace", 0, 1) == 1,
                .least_size = size_or(algo, "minBytes", 0),
                .size_limit = size_or(algo, "maxBytes", 128 * MiB)};
    program_.blocks.resize(count_of(algo, "ngpus", 2, most_ranks));
    program_.out_of_place =
        algo.attribute("outofplace") ? count_of(algo, "outofplace", 0, 1) == 1 : !program_.in_place;
    if (!program_.in_place && !program_.out_of_place) {
      throw InputError("inplace and outofplace are both 0. Set one to 1");
    }
    if (program_.threads % 32 != 0) {
      throw InputError("nthreads is {}. Give a multiple of 32", program_.threads);
    }
    // Taken at its word, a limit of 0 would leave no size at all.
    if (program_.size_limit == 0) program_.size_limit = largest_size + 1;
    if (program_.least_size > program_.size_limit) {
      throw InputError("minBytes is above maxBytes. Lower it");
    }
    if (has_pieces(program_.collective) && program_.chunks % program_.ranks() != 0) {
      throw InputError(
          "nchunksperloop is {}, but {} has a piece for each rank. Give a multiple of {}",
          program_.chunks, name_of(program_.collective), program_.ranks());
    }
  }

  void read_gpu(pugi::xml_node gpu, int rank) {
    const int line = line_;
    const auto length = [&](const char* name, Collective with_one_piece) {
      const int pieces = program_.collective == with_one_piece ? program_.ranks() : 1;
      return std::min(count_of(gpu, name, 0, most_chunks), program_.chunks / pieces);
    };
    lengths_ = {{Buffer::input, length("i_chunks", Collective::all_gather)},
                {Buffer::output, length("o_chunks", Collective::reduce_scatter)},
                {Buffer::scratch, count_of(gpu, "s_chunks", 0, most_chunks)}};
    const std::string subject = fmt::format("rank {}: ", rank);
    std::vector<Block>& blocks = program_.blocks[rank];
    for (const pugi::xml_node element : gpu.children()) {
      enter(element, "tb", subject);
      const int id = count_of(element, "id", 0, most_blocks - 1);
      if (id >= std::ssize(blocks)) blocks.resize(id + 1);
      if (blocks[id].line > 0) {
        throw InputError("line {} has a thread block {} too. Renumber one", blocks[id].line, id);
      }
      blocks[id] = read_block(element, rank, id);
    }
    blame(line, subject);
    if (const auto absent = std::ranges::find(blocks, 0, &Block::line); absent != blocks.end()) {
      throw InputError("thread block {} is missing. Add it, or renumber those after it",
                       absent - blocks.begin());
    }
  }

  Block read_block(pugi::xml_node element, int rank, int id) {
    const std::string name = fmt::format("rank {}, thread block {}", rank, id);
    subject_ = name + ": ";
    Block block{.line = line_,
                .sends_to = count_of(element, "send", -1, program_.ranks() - 1),
                .receives_from = count_of(element, "recv", -1, program_.ranks() - 1),
                .channel = count_of(element, "chan", 0, program_.channels - 1)};
    if (block.sends_to == rank || block.receives_from == rank) {
      throw InputError("its peer is its own rank. Give another, or -1 for none");
    }
    check_channel(block, &Block::sends_to, "send to", rank);
    check_channel(block, &Block::receives_from, "receive from", rank);
    for (const pugi::xml_node step : element.children()) {
      const auto due = static_cast<int>(block.steps.size());
      enter(step, "step", fmt::format("{}, step {}: ", name, due));
      const int number = count_of(step, "s", 0, most_steps_in_block - 1);
      if (number < due) throw InputError("its s repeats {}. Number the steps in order", number);
      if (number > due) {
        throw InputError("missing before step {}. Restore it, or renumber the steps", number);
      }
      if (++steps_ > most_steps) {
        throw InputError("past the limit of {} steps in a file. Use fewer ranks or instances",
                         most_steps);
      }
      block.steps.push_back(read_step(step, block));
    }
    return block;
  }

  /// Messages have no tags, so only one block may use each end of a connection.
  void check_channel(const Block& block, int Block::* peer, std::string_view verb, int rank) const {
    if (block.*peer < 0) return;
    int peers = 1;
    for (const Block& other : program_.blocks[rank]) {
      if (other.*peer < 0 || other.channel != block.channel) continue;
      if (other.*peer == block.*peer) {
        throw InputError("it and the one on line {} both {} rank {} on channel {}. Change a chan",
                         other.line, verb, block.*peer, block.channel);
      }
      ++peers;
    }
    if (peers <= most_peers_on_channel) return;
    throw InputError("more than {} thread blocks {} peers on channel {}. Use more channels",
                     most_peers_on_channel, verb, block.channel);
  }

  Step read_step(pugi::xml_node element, const Block& block) const {
    const std::string_view type = text_of(element, "type");
    if (folded(type) == "ra") {
      throw InputError("MSCCL reads the type ra, but cannot run it. Use re");
    }
    Step step{.line = line_,
              .operation = operation_names().parse(type),
              .awaited_block = count_of(element, "depid", -1, most_blocks - 1),
              .publishes = count_of(element, "hasdep", 0, 1) == 1};
    if (step.awaited_block >= 0) {
      step.awaited_step = count_of(element, "deps", 0, most_steps_in_block - 1);
    }
    const Operation& operation = step.operation;
    if (operation.sends && block.sends_to < 0) {
      throw InputError("it sends, but its thread block's send is -1. Name the peer there");
    }
    if (operation.receives && block.receives_from < 0) {
      throw InputError("it receives, but its thread block's recv is -1. Name the peer there");
    }
    if (operation.moves_data()) step.chunks = count_of(element, "cnt", 1, most_chunks_in_step);
    if (operation.reads) step.source = read_place(element, "srcbuf", "srcoff", step.chunks);
    if (operation.writes) step.target = read_place(element, "dstbuf", "dstoff", step.chunks);
    return step;
  }

  Place read_place(pugi::xml_node step, const char* buffer, const char* offset, int chunks) const {
    const Place place{buffer_names().parse(text_of(step, buffer)),
                      count_of(step, offset, 0, most_chunks - 1)};
    const int length = lengths_.at(place.buffer);
    if (place.chunk + chunks <= length) return place;
    throw InputError(
        "{0} {1} and cnt {2} reach past buffer {3}, which has {4}. Lower them, or check {3}_chunks "
        "and nchunksperloop",
        offset, place.chunk, chunks, buffer_names().name_of(place.buffer),
        counted(length, "chunk"));
  }

  const TextFile& file_;
  XmlDocument document_;
  Program program_;
  std::map<Buffer, int> lengths_;  ///< of the current rank's buffers, in chunks
  int steps_ = 0;
  std::ptrdiff_t offset_ = 0;
  int lines_counted_ = 1;
  /// What an error is reported against.
  int line_ = 0;
  std::string subject_;
};

}  // namespace

const NameTable<Mechanism>& protocol_names() {
  static const NameTable<Mechanism> names(
      "protocol",
      {{"simple", Mechanism::simple}, {"ll", Mechanism::ll}, {"ll128", Mechanism::ll128}});
  return names;
}

Program read_program(const TextFile& file) {
  return Reader(file).read();
}

}  // namespace collsim::msccl
