#include <algorithm>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/traces/calls.hpp"
#include "readers/formats.hpp"
#include "readers/pytorch/gloo_call.hpp"

namespace collsim::traces {
namespace execution_nodes {

struct Node {
  std::int64_t id = 0;
  TorchCall call;
  std::string handle;  ///< of the group in schema 1.0.1: an address, which differs between ranks
  std::optional<int> own_place;
};

/// Schema 1.0.1 has flat lists, and later ones an object of them.
std::vector<JsonElement> side_of(JsonElement node, std::string_view side, std::string_view part,
                                 std::string_view flat_key) {
  const auto whole = member_of(node, side);
  return items_of(whole && whole->is_object() ? member_of(*whole, part)
                                              : member_of(node, flat_key));
}

/// A tensor is [id, storage, offset, elements, bytes of each, device]. Lists of them nest.
Bytes bytes_of_tensors(JsonElement value) {
  const std::vector<JsonElement> items = items_of(value);
  if (items.size() >= 5 && items.front().is_number()) {
    return checked_size(integer_of(items[3]).value_or(-1), integer_of(items[4]).value_or(-1));
  }
  Bytes total = 0;
  for (const JsonElement item : items) total = checked_size(total + bytes_of_tensors(item), 1);
  return total;
}

void add_elements(JsonElement value, std::vector<std::int64_t>& elements) {
  const std::vector<JsonElement> items = items_of(value);
  if (items.size() >= 5 && items.front().is_number()) {
    elements.push_back(integer_of(items[3]).value_or(-1));
    return;
  }
  for (const JsonElement item : items) add_elements(item, elements);
}

/// Of the first tensor that a type such as `GenericList[Tensor(float)]` holds.
std::optional<DataType> tensor_type_in(JsonElement type) {
  static const RE2 tensor(R"(Tensor\(([^)]*)\))");
  std::string name;
  if (!RE2::PartialMatch(simdjson::minify(type), tensor, &name)) return std::nullopt;
  return torch_data_type(name).value_or(DataType::int8);
}

std::optional<TorchCall> operator_call(JsonElement node, const RecordedGroup& group) {
  const std::string_view name = string_in(node, "name");
  if (!name.starts_with("c10d::")) return std::nullopt;
  const std::vector<JsonElement> values = side_of(node, "inputs", "values", "inputs");
  const std::vector<JsonElement> types = side_of(node, "inputs", "types", "input_types");
  std::vector<OperatorArgument> arguments(std::min(values.size(), types.size()));
  std::optional<DataType> type;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const auto own = tensor_type_in(types[i])) {
      type = type.value_or(*own);
      add_elements(values[i], arguments[i].elements);
      continue;
    }
    for (const JsonElement item :
         values[i].is_array() ? items_of(values[i]) : std::vector{values[i]}) {
      if (const auto number = integer_of(item)) arguments[i].numbers.push_back(*number);
    }
  }
  return c10d_call(name, arguments, type, group);
}

class Reader {
 public:
  explicit Reader(TraceFile& file) : file_(file) {}

  Recording read() {
    for_each_node([&](JsonElement node) { read_node(node); });
    if (nodes_.empty() && has_gloo_) read_gloo_calls();
    // A node is written when it ends, and numbered when it starts.
    std::ranges::stable_sort(nodes_, {}, &Node::id);
    name_groups();
    RecordedRank& rank = recording_.ranks.emplace_back();
    rank.rank = own_rank();
    rank.program.streams.push_back({"calls"});
    for (const Node& node : nodes_) {
      // Gloo has no groups of calls: sends and receives in a row may all be under way at once.
      const bool joins_next = is_on_cpus_ && node.call.is_pairwise() && &node != &nodes_.back() &&
                              (&node)[1].call.is_pairwise();
      add_torch_call(node.call, {.communication = {.joins_next = joins_next}}, recording_);
    }
    recording_.notes["operators of an execution trace, which has no times, left out"] = operators_;
    return std::move(recording_);
  }

 private:
  void for_each_node(const std::function<void(JsonElement)>& visit) {
    JsonText(file_).for_each_member([](std::string_view, const JsonText&) {}, "nodes",
                                    [&](const JsonText& node) { node.read(visit); });
  }

  void read_gloo_calls() {
    const RecordedGroup group = only_gloo_group(file_.path, groups_, recording_.world_size);
    for_each_node([&](JsonElement node) {
      const auto call = operator_call(node, group);
      if (!call) return;
      if (call->is_pairwise() && !call->peer) {
        throw InputError("a receive from any rank has no sender on record. Name its source");
      }
      nodes_.push_back({.id = integer_in(node, "id").value_or(0), .call = *call});
      ++recording_.notes[std::string(gloo_note)];
      --operators_;
    });
    is_on_cpus_ = true;
  }

  void read_node(JsonElement node) {
    const std::string_view name = trim(string_in(node, "name"));
    has_gloo_ = has_gloo_ || name.starts_with("gloo:");
    if (name == "record_param_comms") {
      read_call(node);
    } else if (name == "## process_group:init ##") {
      read_groups(node);
    } else {
      ++operators_;
    }
  }

  void read_groups(JsonElement node) {
    const std::vector<JsonElement> inputs = side_of(node, "inputs", "values", "inputs");
    simdjson::dom::parser parser;
    JsonElement list;
    if (inputs.empty() || !inputs.front().is_string() ||
        parser.parse(std::string(inputs.front().get_string().value())).get(list) !=
            simdjson::SUCCESS) {
      ++recording_.notes["lists of process groups that are cut short, left out"];
      return;
    }
    groups_ = torch_groups(list);
    for (const JsonElement entry : items_of(list)) {
      if (!items_of(member_of(entry, "ranks")).empty()) continue;
      recording_.world_size = groups_.at(std::string(string_in(entry, "pg_name"))).size;
    }
  }

  /// The inputs are: tensors (unless it is a wait), sequence number, group, rank, name, input
  /// splits, output splits, and in later schemas the group's first rank, stride and size.
  void read_call(JsonElement value) {
    const std::vector<JsonElement> inputs = side_of(value, "inputs", "values", "inputs");
    const auto at_name = std::ranges::find_if(inputs, &JsonElement::is_string);
    if (at_name == inputs.end() || at_name - inputs.begin() < 3) {
      throw InputError("record_param_comms lacks its inputs. Capture it again, or remove the node");
    }
    const std::string_view name = at_name->get_string();
    auto call = torch_call_named(name);
    if (!call) {
      if (name != "wait" && name != "init") {
        ++recording_
              .notes[fmt::format("records of {}, which is not modelled, left out", quote(name))];
      }
      return;
    }
    Node node{.id = integer_in(value, "id").value_or(0), .call = *call};
    if (at_name - inputs.begin() > 3) read_sizes(value, inputs.front(), node.call);
    const int stated = torch_rank(std::max<std::int64_t>(integer_of(at_name[-1]).value_or(0), 0));
    if (call->is_pairwise() || has_root(call->collective)) {
      node.call.peer = stated;
    } else {
      node.own_place = stated;
    }
    const std::span<const JsonElement> rest(at_name + 1, inputs.end());
    for (const JsonElement rows : rest.empty() ? std::vector<JsonElement>{} : items_of(rest[0])) {
      node.call.splits.push_back(integer_of(rows).value_or(0));
    }
    RecordedGroup& group = node.call.group;
    if (const auto named = items_of(at_name[-2]); !named.empty() && named.front().is_string()) {
      group.name = named.front().get_string().value();
    } else {
      node.handle = simdjson::minify(at_name[-2]);
    }
    if (rest.size() >= 5) {
      group.size = torch_rank(integer_of(rest[4]).value_or(0));
      group.ranks = spaced_ranks(integer_of(rest[2]).value_or(-1), integer_of(rest[3]).value_or(-1),
                                 group.size);
    }
    nodes_.push_back(std::move(node));
  }

  static void read_sizes(JsonElement node, JsonElement tensors, TorchCall& call) {
    call.input = bytes_of_tensors(tensors);
    const std::vector<JsonElement> outputs = side_of(node, "outputs", "values", "outputs");
    if (!outputs.empty()) call.output = bytes_of_tensors(outputs.front());
    const std::vector<JsonElement> types = side_of(node, "inputs", "types", "input_types");
    if (!types.empty()) call.data_type = tensor_type_in(types.front()).value_or(call.data_type);
  }

  void name_groups() {
    std::map<std::string, RecordedGroup> by_handle;
    for (const Node& node : nodes_) {
      if (node.handle.empty()) continue;
      const RecordedGroup first_use{.name = fmt::format("group {}", by_handle.size())};
      RecordedGroup& group = by_handle.emplace(node.handle, first_use).first->second;
      group.size = std::max(group.size, torch_rank(std::ssize(node.call.splits)));
      if (node.own_place) group.place = *node.own_place;
    }
    if (by_handle.size() > 1) {
      recording_.notes["groups without a name, matched in the order of their first use"] =
          std::ssize(by_handle);
    }
    for (Node& node : nodes_) {
      RecordedGroup& group = node.call.group;
      if (const auto listed = groups_.find(group.name);
          !group.name.empty() && listed != groups_.end()) {
        group = listed->second;
      } else if (!node.handle.empty() && group.size == 0) {
        group = by_handle.at(node.handle);
      }
    }
    has_one_handle_ = by_handle.size() == 1;
  }

  /// No field holds it: it follows from a place in a group, or else from the file's name.
  int own_rank() const {
    for (const Node& node : nodes_) {
      const std::vector<int>& ranks = node.call.group.ranks;
      if (node.own_place && *node.own_place < std::ssize(ranks)) return ranks[*node.own_place];
    }
    if (const int rank = rank_ending(file_.path); rank >= 0) return rank;
    return has_one_handle_ ? nodes_.front().call.group.place : -1;
  }

  TraceFile& file_;
  Recording recording_;
  std::vector<Node> nodes_;
  std::map<std::string, RecordedGroup> groups_;
  std::int64_t operators_ = 0;
  bool has_one_handle_ = false;
  bool has_gloo_ = false;
  bool is_on_cpus_ = false;
};

bool recognises(const TraceFile& file) {
  static const RE2 nodes(R"("nodes"\s*:\s*\[\s*[{\]])", RE2::Latin1);
  const std::string_view head = file.head();
  return trim(head).starts_with('{') && RE2::PartialMatch(head, nodes) &&
         (contains(head, R"("schema")") || contains(head, R"("op_schema")"));
}

Recording read(TraceFile& file) {
  return Reader(file).read();
}

}  // namespace execution_nodes

const Format execution_trace{"pytorch-et", execution_nodes::recognises, execution_nodes::read};

}  // namespace collsim::traces
