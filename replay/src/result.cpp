#include "collsim/replay/result.hpp"

#include <algorithm>
#include <cmath>

#include <nlohmann/json.hpp>

#include "collsim/core/json_reader.hpp"
#include "collsim/core/text.hpp"
#include "collsim/traces/native.hpp"
#include "collsim/traces/rank_ranges.hpp"

namespace collsim::replay {
namespace {

using OrderedJson = nlohmann::ordered_json;

double rounded_microseconds(Seconds time) {
  return std::round(time.count() * 1e12) / 1e6;
}

std::string dumped(const OrderedJson& value, int indent = -1) {
  return value.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

OrderedJson json_of_job(const JobShape& job) {
  OrderedJson hosts = OrderedJson::array();
  for (const JobHost& host : job.hosts) {
    OrderedJson& entry = hosts.emplace_back();
    entry["name"] = host.name;
    entry["ranks"] = traces::format_rank_ranges(host.ranks);
    entry["device"] = host.device;
  }
  OrderedJson json;
  json["backend"] = backend_names().name_of(job.backend);
  json["library"] = job.library;
  if (!job.library_file.empty()) json["library_file"] = job.library_file;
  json["versions"] = job.versions;
  json["launch"] = launch_names().name_of(job.launch);
  json["ranks"] = job.ranks;
  json["hosts"] = std::move(hosts);
  json["settings"] = job.settings;
  return json;
}

OrderedJson json_of_point(const MeasuredPoint& point) {
  OrderedJson json;
  json["collective"] = name_of(point.collective);
  json["ranks"] = point.ranks;
  json["size_bytes"] = point.size;
  json["measured_us"] = rounded_microseconds(point.time);
  json["p10_us"] = rounded_microseconds(point.low);
  json["p90_us"] = rounded_microseconds(point.high);
  if (point.wait) json["wait_us"] = rounded_microseconds(*point.wait);
  json["wrong"] = point.wrong ? OrderedJson(*point.wrong) : OrderedJson();
  json["dtype"] = data_type_names().name_of(point.data_type);
  json["root"] = point.root;
  json["nodes"] = point.nodes;
  json["ranks_per_node"] = point.ranks_per_node;
  if (!point.members.empty()) json["members"] = traces::format_rank_ranges(point.members);
  json["calls"] = point.calls;
  json["repetitions"] = point.repetitions;
  return json;
}

template <typename Value>
Value named_in(const JsonValue& value, const NameTable<Value>& names) {
  return value.as([&](std::string_view name) { return names.parse(name); });
}

std::vector<int> ranks_in(const JsonValue& value, int ranks) {
  return value.as([&](std::string_view text) { return traces::parse_rank_ranges(text, ranks); });
}

Seconds time_in(const JsonValue& value) {
  if (value.number() < 0) value.fail("a time cannot be negative. Measure it again");
  return microseconds(value.number());
}

JobShape job_in(const JsonValue& json) {
  JobShape job{named_in(json.at("backend"), backend_names()), json.at("library").text(),
               json.text_or("versions", ""), named_in(json.at("launch"), launch_names()),
               json.at("ranks").count(0, most_trace_ranks)};
  job.library_file = json.text_or("library_file", "");
  std::int64_t listed = 0;
  for (const JsonValue& host : json.at("hosts").items()) {
    job.hosts.push_back({host.at("name").text(), ranks_in(host.at("ranks"), job.ranks),
                         host.text_or("device", "")});
    listed += std::ssize(job.hosts.back().ranks);
    if (listed > job.ranks) host.fail("the hosts hold more ranks than the job. Correct either");
  }
  const JsonValue settings = json.at("settings");
  for (const std::string& key : settings.keys()) job.settings[key] = settings.text_or(key, "");
  return job;
}

MeasuredPoint point_in(const JsonValue& json, int job_ranks) {
  constexpr int most = std::numeric_limits<int>::max();
  MeasuredPoint point{named_in(json.at("collective"), collective_names()),
                      json.at("size_bytes").as(parse_size),
                      named_in(json.at("dtype"), data_type_names())};
  point.ranks = json.at("ranks").count(1, job_ranks);
  point.root = json.at("root").count(0, point.ranks - 1);
  point.nodes = json.at("nodes").count(1, point.ranks);
  point.ranks_per_node = json.at("ranks_per_node").count(0, point.ranks / point.nodes);
  if (const auto members = json.find("members")) point.members = ranks_in(*members, job_ranks);
  point.calls = json.at("calls").count(1, most);
  point.repetitions = json.at("repetitions").count(1, most);
  point.time = time_in(json.at("measured_us"));
  point.low = time_in(json.at("p10_us"));
  point.high = time_in(json.at("p90_us"));
  if (const auto wait = json.find("wait_us")) point.wait = time_in(*wait);
  if (const auto wrong = json.find("wrong")) {
    point.wrong = to_integer(wrong->text()).value_or(-1);
    if (point.wrong < 0) wrong->fail("it is no count. Write a whole number, or null");
  }
  return point;
}

}  // namespace

Spread JobShape::spread(std::span<const int> members) const {
  std::vector<bool> is_member(ranks, members.empty());
  for (const int rank : members) is_member.at(rank) = true;
  Spread spread;
  for (const JobHost& host : hosts) {
    const auto count = static_cast<int>(
        std::ranges::count_if(host.ranks, [&](int rank) -> bool { return is_member[rank]; }));
    if (count == 0) continue;
    spread.ranks_per_node = spread.nodes++ == 0 || spread.ranks_per_node == count ? count : 0;
  }
  return spread;
}

std::int64_t ReplayResult::wrong() const {
  std::int64_t total = 0;
  for (const MeasuredPoint& point : points) total += point.wrong.value_or(0);
  return total;
}

std::string write_result(const ReplayResult& result) {
  OrderedJson head;
  head["format"] = result_format;
  head["version"] = result_version;
  head["has_trace"] = result.trace.has_value();
  head["complete"] = result.is_complete;
  if (result.failure) {
    OrderedJson& failure = head["failure"];
    failure["message"] = result.failure->message;
    failure["rank"] = result.failure->rank ? OrderedJson(*result.failure->rank) : OrderedJson();
    failure["operation"] = result.failure->operation;
  }
  if (result.trace) head["back_to_back"] = result.is_back_to_back;
  if (result.step) head["step_us"] = rounded_microseconds(*result.step);
  head["job"] = json_of_job(result.job);
  std::string text = dumped(head, 2);
  text.resize(text.size() - std::string_view("\n}").size());
  text += ",\n  \"points\": [";
  for (const MeasuredPoint& point : result.points) {
    text += (&point == result.points.data() ? "\n    " : ",\n    ") + dumped(json_of_point(point));
  }
  text += "\n  ]";
  if (result.trace) text += ",\n  \"trace\": " + std::string(trim(write_trace(*result.trace)));
  return text + "\n}\n";
}

ReplayResult read_result(const TextFile& file) {
  const JsonValue json = JsonValue::parse(file);
  json.expect_format(result_format, result_version);
  ReplayResult result{.job = job_in(json.at("job")), .is_complete = json.at("complete").flag()};
  for (const JsonValue& point : json.at("points").items()) {
    result.points.push_back(point_in(point, result.job.ranks));
  }
  if (const auto failure = json.find("failure")) {
    result.failure = {failure->at("message").text(), {}, failure->text_or("operation", "")};
    if (const auto rank = failure->find("rank")) {
      result.failure->rank = rank->count(0, most_trace_ranks);
    }
  }
  if (const auto flag = json.find("back_to_back")) result.is_back_to_back = flag->flag();
  if (const auto step = json.find("step_us")) result.step = time_in(*step);
  return result;
}

}  // namespace collsim::replay
