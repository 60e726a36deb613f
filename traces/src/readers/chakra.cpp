// Chakra execution traces: a graph of nodes for each rank.

#include <algorithm>
#include <queue>
#include <unordered_map>

#include <protozero/pbf_message.hpp>

#include "chakra_schema.hpp"
#include "collsim/core/json_reader.hpp"
#include "collsim/core/numerals.hpp"
#include "collsim/core/text.hpp"
#include "readers/formats.hpp"
#include "readers/rank_writer.hpp"

namespace collsim::traces {
namespace chakra_reader {
namespace {

using namespace chakra_schema;
using Wire = protozero::pbf_wire_type;

struct Attributes {
  std::map<std::string_view, std::int64_t> numbers;
  std::map<std::string_view, std::string_view> texts;
  std::string group;

  std::optional<std::int64_t> number(std::string_view attribute) const {
    const auto found = numbers.find(attribute);
    return found == numbers.end() ? std::nullopt : std::optional(found->second);
  }
  std::string_view text(std::string_view attribute) const {
    const auto found = texts.find(attribute);
    return found == texts.end() ? "" : found->second;
  }
};

struct Node : Attributes {
  std::uint64_t id = 0;
  std::string_view name;
  NodeType type = NodeType::invalid;
  std::vector<std::uint64_t> data_dependencies;
  std::vector<std::uint64_t> control_dependencies;
  std::uint64_t duration_us = 0;
  std::string_view inputs;

  bool is_on_host() const {
    return number("is_cpu_op").value_or(0) != 0 || number(own::is_on_host);
  }
};

struct Graph {
  Attributes metadata;
  std::vector<Node> nodes;
};

std::string_view view_of(protozero::data_view view) {
  return {view.data(), view.size()};
}

std::string_view take_message(std::string_view& bytes) {
  const char* start = bytes.data();
  const char* end = start + bytes.size();
  const std::uint64_t length = protozero::decode_varint(&start, end);
  if (length > static_cast<std::uint64_t>(end - start)) throw protozero::end_of_buffer_exception();
  bytes = {start + length, end};
  return {start, length};
}

/// Writers differ in the width that they give an attribute.
std::optional<std::int64_t> take_integer(protozero::pbf_message<AttributeField>& field) {
  using enum AttributeField;
  const AttributeField tag = field.tag();
  if (field.wire_type() == Wire::varint) {
    return tag == sint32 || tag == sint64 ? field.get_sint64() : field.get_int64();
  }
  if (field.wire_type() == Wire::fixed32 && tag == fixed32) return field.get_fixed32();
  if (field.wire_type() == Wire::fixed32 && tag == sfixed32) return field.get_sfixed32();
  if (field.wire_type() == Wire::fixed64 && (tag == fixed64 || tag == sfixed64)) {
    return field.get_sfixed64();
  }
  field.skip();
  return std::nullopt;
}

void read_attribute(protozero::pbf_message<AttributeField> field, Attributes& node) {
  std::string_view name;
  std::string_view text;
  std::optional<std::int64_t> number;
  while (field.next()) {
    if (field.wire_type() != Wire::length_delimited) {
      number = take_integer(field);
      continue;
    }
    const AttributeField tag = field.tag();
    const std::string_view value = view_of(field.get_view());
    if (tag == AttributeField::name) name = value;
    if (tag == AttributeField::string) text = value;
  }
  if (name == "pg_name") {
    node.group = number ? std::to_string(*number) : printable(text);
  } else if (number) {
    node.numbers[name] = *number;
  } else if (name.starts_with("collsim_")) {
    node.texts[name] = text;
  }
}

void read_ids(protozero::pbf_message<NodeField>& field, std::vector<std::uint64_t>& ids) {
  if (field.wire_type() == Wire::varint) {
    ids.push_back(field.get_uint64());
  } else if (field.wire_type() == Wire::length_delimited) {
    for (const std::uint64_t id : field.get_packed_uint64()) ids.push_back(id);
  } else {
    throw protozero::unknown_pbf_wire_type_exception();
  }
}

Node read_node(std::string_view message) {
  Node node;
  protozero::pbf_message<NodeField> field(message.data(), message.size());
  const auto is = [&](NodeField tag, Wire wire) {
    return field.tag() == tag && field.wire_type() == wire;
  };
  while (field.next()) {
    if (is(NodeField::id, Wire::varint)) {
      node.id = field.get_uint64();
    } else if (is(NodeField::name, Wire::length_delimited)) {
      node.name = view_of(field.get_view());
    } else if (is(NodeField::type, Wire::varint)) {
      const std::uint64_t type = field.get_uint64();
      if (type > static_cast<std::uint64_t>(NodeType::collective)) {
        throw InputError("node {} has the unknown type {}. Convert the trace again", node.id, type);
      }
      node.type = static_cast<NodeType>(type);
    } else if (field.tag() == NodeField::data_dependencies) {
      read_ids(field, node.data_dependencies);
    } else if (field.tag() == NodeField::control_dependencies) {
      read_ids(field, node.control_dependencies);
    } else if (is(NodeField::duration_us, Wire::varint)) {
      node.duration_us = field.get_uint64();
    } else if (is(NodeField::inputs, Wire::length_delimited)) {
      protozero::pbf_message<InputsField> inputs(field.get_view());
      if (inputs.next(InputsField::values, Wire::length_delimited)) {
        node.inputs = view_of(inputs.get_view());
      }
    } else if (is(NodeField::attribute, Wire::length_delimited)) {
      read_attribute(field.get_view(), node);
    } else {
      field.skip();
    }
  }
  for (const NodeType type : {NodeType::send, NodeType::receive, NodeType::collective}) {
    if (node.number(own::node_type) == static_cast<int>(type)) node.type = type;
  }
  return node;
}

Graph read_graph(std::string_view bytes) {
  Graph graph;
  std::vector<Node>& nodes = graph.nodes;
  std::string_view rest = bytes;
  std::size_t offset = 0;
  try {
    const std::string_view metadata = take_message(rest);
    protozero::pbf_message<MetadataField> field(metadata.data(), metadata.size());
    while (field.next(MetadataField::attribute, Wire::length_delimited))
      read_attribute(field.get_view(), graph.metadata);
    while (!rest.empty()) {
      offset = bytes.size() - rest.size();
      const std::string_view message = take_message(rest);
      // Zeros that pad a file would each make a node.
      if (message.empty()) throw protozero::end_of_buffer_exception();
      if (Node node = read_node(message); !node.number(own::is_added))
        nodes.push_back(std::move(node));
    }
  } catch (const protozero::exception&) {
    throw InputError(
        "the message at byte {}, after {}, is cut short or damaged. Copy or convert the file again",
        offset, counted(std::ssize(nodes), "node"));
  }
  return graph;
}

/// Turns the graph into streams, which run in one fixed order.
class Converter {
 public:
  Converter(const TraceFile& file, Graph graph)
      : metadata_(std::move(graph.metadata)), nodes_(std::move(graph.nodes)), writer_(file.path) {
    writer_.rank().rank = rank_ending(file.path);
  }

  Recording convert() {
    if (const auto ranks = metadata_.number(own::ranks)) {
      recording_.world_size = parse_count(std::to_string(*ranks), own::ranks, 1, most_trace_ranks);
    }
    if (metadata_.number(own::is_unrecorded)) return std::move(recording_);
    if (const std::string_view groups = metadata_.text(own::groups); !groups.empty())
      read_groups(groups);
    link_nodes();
    for (const Node& node : nodes_) {
      // PyTorch's process groups are JSON in a Python list of one string.
      if (node.type == NodeType::metadata && node.inputs.starts_with("['[") &&
          node.inputs.ends_with("]']"))
        read_groups(node.inputs.substr(2, node.inputs.size() - 4));
    }
    operation_of_.assign(nodes_.size(), -1);
    for (const int index : in_order()) {
      try {
        add(index);
      } catch (const InputError& error) {
        throw InputError("{}: {}", describe(index), error.what());
      }
    }
    writer_.fit_rank_to_groups(recording_);
    recording_.ranks.push_back(std::move(writer_.rank()));
    return std::move(recording_);
  }

 private:
  std::string describe(int index) const {
    return fmt::format("node {} ({})", nodes_[index].id, quote(nodes_[index].name));
  }

  void link_nodes() {
    std::unordered_map<std::uint64_t, int> index_of;
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      if (!index_of.emplace(nodes_[i].id, i).second) {
        throw InputError("{} has the id of an earlier node. Give each its own", describe(i));
      }
    }
    parents_.resize(nodes_.size());
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      std::vector<std::uint64_t> ids = nodes_[i].data_dependencies;
      if (const auto added = nodes_[i].number(own::added_dependency))
        std::erase(ids, static_cast<std::uint64_t>(*added));
      // In a trace from PyTorch, a control dependency names the caller, which ends later.
      if (!nodes_[i].number("tid")) {
        std::ranges::copy(nodes_[i].control_dependencies, std::back_inserter(ids));
      }
      for (const std::uint64_t id : ids) {
        const auto found = index_of.find(id);
        if (found == index_of.end() || found->second == i) {
          ++recording_.notes["dependencies on a missing node, or on the node itself, left out"];
        } else {
          parents_[i].push_back(found->second);
        }
      }
    }
  }

  /// The file's order, as far as the dependencies allow.
  std::vector<int> in_order() const {
    std::vector<std::vector<int>> children(nodes_.size());
    std::vector<std::size_t> unmet(nodes_.size());
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int i = 0; i < std::ssize(nodes_); ++i) {
      for (const int parent : parents_[i]) children[parent].push_back(i);
      unmet[i] = parents_[i].size();
      if (unmet[i] == 0) ready.push(i);
    }
    std::vector<int> order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const int child : children[order.back()]) {
        if (--unmet[child] == 0) ready.push(child);
      }
    }
    if (order.size() == nodes_.size()) return order;
    const auto is_stuck = [&](int node) { return unmet[node] > 0; };
    int node = 0;
    while (!is_stuck(node)) ++node;
    // A stuck node may only follow the cycle. Going back from it leads into the cycle.
    for (std::vector<bool> seen(nodes_.size()); !seen[node];) {
      seen[node] = true;
      node = *std::ranges::find_if(parents_[node], is_stuck);
    }
    throw InputError("{} depends on itself through {}. Remove a dependency of that cycle",
                     describe(node), describe(*std::ranges::find_if(parents_[node], is_stuck)));
  }

  void read_groups(std::string_view list) {
    const std::string json(list);
    for (const JsonValue& item : JsonValue::parse({"its process groups", json}).items()) {
      const std::string key = printable(item.text_or("pg_name", ""));
      RecordedGroup group{.name = printable(item.text_or("name", key))};
      for (const JsonValue& rank : item.at("ranks").items()) {
        group.ranks.push_back(rank.count(0, most_trace_ranks - 1));
      }
      group.size = static_cast<int>(group.ranks.size());
      if (const auto size = item.find("group_size"); size && group.ranks.empty()) {
        group.size = recording_.world_size = size->count(1, most_trace_ranks);
      }
      groups_[key] = group;
    }
  }

  RecordedGroup group_of(const Node& node) {
    const auto found = groups_.find(node.group);
    if (found != groups_.end()) return found->second;
    if (node.group.empty() && node.type == NodeType::collective) {
      ++recording_.notes["collectives that name no group, taken to span all ranks"];
    }
    return {.name = node.group == "0" ? "" : node.group};
  }

  /// A stream keeps its order, so only the last dependency on each matters.
  std::vector<int> dependencies_of(int index) {
    std::map<int, int> last_on;
    for (const int parent : parents_[index]) {
      const int operation = operation_of_[parent];
      int& last = last_on[writer_.rank().program.operations[operation].stream];
      last = std::max(last, operation);
    }
    std::vector<int> after;
    after.reserve(last_on.size());
    for (const auto& [stream, operation] : last_on) after.push_back(operation);
    return after;
  }

  int stream_of(const Node& node, const std::string& fallback) {
    if (node.is_on_host()) {
      return writer_.stream(fmt::format("thread {}", node.number("tid").value_or(0)), true);
    }
    const auto stream = node.number("stream") ? node.number("stream") : node.number("tid");
    return writer_.stream(stream ? fmt::format("stream {}", *stream) : fallback);
  }

  void add(int index) {
    const Node& node = nodes_[index];
    Operation operation{.name = printable(node.name), .after = dependencies_of(index)};
    const Seconds duration = checked_time(static_cast<double>(node.duration_us), microsecond);
    const bool is_transfer = node.type == NodeType::send || node.type == NodeType::receive;
    const bool names_peer =
        node.number(node.type == NodeType::send ? "comm_dst" : "comm_src").has_value();
    if (node.is_on_host() || (node.type != NodeType::collective && !(is_transfer && names_peer))) {
      if (is_transfer && !node.is_on_host()) {
        ++recording_.notes["sends and receives without a peer, kept at their recorded time"];
      } else if (duration == Seconds{} && (node.number("num_ops") || node.number("tensor_size"))) {
        ++recording_.notes["nodes with a size but no duration, taken to cost nothing"];
      }
      operation.duration = duration;
      operation.stream = stream_of(node, "compute");
      operation_of_[index] = writer_.add(std::move(operation));
      return;
    }
    if (node.duration_us > 0) operation.duration = duration;
    read_call(node, operation.communication);
    operation_of_[index] = is_transfer ? add_transfer(node, std::move(operation))
                                       : add_collective(node, std::move(operation));
  }

  static void read_call(const Node& node, Communication& call) {
    const auto own_size = node.number(own::size);
    const auto size = own_size ? own_size : node.number("comm_size");
    if (size && own_size != -1) call.size = checked_size(*size);
    if (const std::string_view type = node.text(own::data_type); !type.empty())
      call.data_type = data_type_names().parse(type);
    if (const auto root = node.number(own::root))
      call.peer = parse_count(std::to_string(*root), own::root, 0, most_trace_ranks);
    for (const std::string_view bytes : split(node.text(own::splits)))
      call.splits.push_back(parse_size(bytes));
    call.joins_next = node.number(own::joins_next).has_value();
  }

  int add_collective(const Node& node, Operation operation) {
    Communication& call = operation.communication;
    const auto type = node.number(node.number(own::comm_type) ? own::comm_type : "comm_type");
    if (!type || *type < 0 || *type > barrier) {
      throw InputError("its comm_type is missing or unknown. Give one from 0 to {}", barrier);
    }
    operation.kind = *type == barrier ? OperationKind::barrier : OperationKind::collective;
    if (*type != barrier) call.collective = collectives[*type];
    const RecordedGroup group = group_of(node);
    const bool is_whole = node.number(own::size).has_value();
    std::optional<Bytes> stated = call.size;
    if (is_whole && stated && is_sized_by_piece(call.collective))
      stated = divide_up(*stated, std::max(group.size, 1));
    recording_.records[record_name(operation)].add(stated, operation.duration);
    call.group = writer_.group(group);
    operation.stream = stream_of(node, fmt::format("group {}", call.group));
    const bool is_piece = !is_whole && call.size && is_sized_by_piece(call.collective);
    if (is_piece && group.size > 0) call.size = checked_size(*call.size, group.size);
    const int added = writer_.add(std::move(operation));
    if (is_piece && group.size == 0) writer_.rank().sized_by_piece.push_back(added);
    return added;
  }

  /// In ASTRA-sim a send does not wait for its receive, and graphs count on that: each rank of a
  /// ring sends before it receives. So a receive is posted at once, and its node ends when both the
  /// data and the node's dependencies are there.
  int add_transfer(const Node& node, Operation operation) {
    const bool sends = node.type == NodeType::send;
    operation.kind = sends ? OperationKind::send : OperationKind::receive;
    Communication& call = operation.communication;
    recording_.records[record_name(operation)].add(call.size, operation.duration);
    RecordedGroup group = group_of(node);
    const std::int64_t peer = *node.number(sends ? "comm_dst" : "comm_src");
    const auto member = std::ranges::find(group.ranks, peer);
    if (peer < 0 || peer >= most_trace_ranks ||
        (!group.ranks.empty() && member == group.ranks.end())) {
      throw InputError("its peer {} is not a rank of its group. Correct it", peer);
    }
    call.peer = static_cast<int>(group.ranks.empty() ? peer : member - group.ranks.begin());
    // What collsim exported keeps its own streams and batches.
    if (node.number(own::size)) {
      call.group = writer_.group(group);
      operation.stream = stream_of(node, "");
      return writer_.add(std::move(operation));
    }
    // Messages keep their order only within a tag.
    if (const std::int64_t tag = node.number("comm_tag").value_or(0); tag != 0) {
      const int own = writer_.rank().rank;
      if (group.ranks.empty() && own >= 0 && own != call.peer) {
        group = {.ranks = {std::min(own, call.peer), std::max(own, call.peer)}, .size = 2};
        group.name = fmt::format("{}-{}", group.ranks[0], group.ranks[1]);
        call.peer = call.peer > own ? 1 : 0;
      }
      group.name += fmt::format(" tag {}", tag);
    }
    call.group = writer_.group(group);
    operation.stream = writer_.peer_stream(operation);
    if (sends || operation.after.empty()) return writer_.add(std::move(operation));
    const std::string& stream = writer_.rank().program.streams[operation.stream].name;
    Operation arrival{.name = operation.name,
                      .stream = writer_.stream("after " + stream, true),
                      .after = std::exchange(operation.after, {}),
                      .duration = Seconds{}};
    arrival.after.push_back(writer_.add(std::move(operation)));
    return writer_.add(std::move(arrival));
  }

  Attributes metadata_;
  std::vector<Node> nodes_;
  std::vector<std::vector<int>> parents_;
  std::vector<int> operation_of_;
  std::map<std::string, RecordedGroup> groups_;
  RankWriter writer_;
  Recording recording_;
};

/// There is no magic number, but the first message holds only a version and named attributes.
bool recognises(const TraceFile& file) {
  try {
    std::string_view rest = file.head();
    const std::string_view metadata = take_message(rest);
    protozero::pbf_message<MetadataField> field(metadata.data(), metadata.size());
    while (field.next()) {
      if (field.wire_type() != Wire::length_delimited) return false;
      const MetadataField tag = field.tag();
      const std::string_view value = view_of(field.get_view());
      const bool is_version = tag == MetadataField::version && printable(value) == value;
      if (!is_version && (tag != MetadataField::attribute || !value.starts_with('\n'))) {
        return false;
      }
    }
    return !metadata.empty() || read_node(take_message(rest)).type != NodeType::invalid;
  } catch (const protozero::exception&) {
    return false;
  } catch (const InputError&) {
    return false;
  }
}

Recording read(TraceFile& file) {
  return located({file.path}, [&] { return Converter(file, read_graph(file.bytes)).convert(); });
}

}  // namespace
}  // namespace chakra_reader

const Format chakra{"chakra", chakra_reader::recognises, chakra_reader::read};

}  // namespace collsim::traces
