// The report that nccl-tests writes with -J.

#include <algorithm>
#include <limits>

#include "collsim/calibration/readers/formats.hpp"
#include "collsim/calibration/readers/nccl_tests/job.hpp"
#include "collsim/calibration/readers/runs.hpp"
#include "collsim/core/json_reader.hpp"
#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim::readers {
namespace {

constexpr int largest_int = std::numeric_limits<int>::max();

std::vector<JsonValue> items_or_none(const JsonValue& object, std::string_view key) {
  const auto list = object.find(key);
  return list ? list->items() : std::vector<JsonValue>{};
}

void read_config(const JsonValue& config, Job& job) {
  job.threads = config.at("nthreads").count(1, most_gpus);
  job.gpus_per_thread = config.at("ngpus").count(1, most_gpus);
  if (const auto graph = config.find("graph")) job.uses_graph = graph->number() > 0;
  for (const JsonValue& entry : items_or_none(config, "devices")) {
    ListedDevice& device = job.devices[entry.at("rank").count(0, most_gpus - 1)];
    if (const auto group = entry.find("group")) device.group = group->count(0, most_gpus);
    device.host = entry.at("hostname").text();
    device.index = entry.at("device").count(0, most_gpus);
    device.name = printable(trim(entry.text_or("device_info", "")));
  }
}

ResultRow row_of(const JsonValue& result) {
  constexpr double rounding = 0.5e-6;
  const JsonValue block = result.at("out_of_place");
  if (const auto cpu_time = block.find("cpu_time")) cpu_time->fail(cpu_time_refusal);
  const Bytes size = result.at("size").as(parse_size);
  ResultRow row{.sample = {size, block.at("time").as([&](std::string_view text) {
                             return parse_time(text, microsecond, size);
                           })},
                .count = result.at("count").as(parse_size),
                .type = result.at("type").as(
                    [](std::string_view name) { return data_type_names().parse(name); }),
                .reduction = result.text_or("redop", ""),
                .root = result.at("root").count(-1, most_gpus),
                .algbw = {block.at("alg_bw").number(), rounding},
                .busbw = {block.at("bus_bw").number(), rounding}};
  if (row.reduction == "none") row.reduction.clear();
  const auto wrong = block.find("nwrong");
  row.is_wrong = wrong && wrong->number() != 0;
  if (const auto in_place = result.find("in_place"); in_place && wrong) {
    const auto wrong_in_place = in_place->find("nwrong");
    row.checks_in_place = wrong_in_place.has_value();
    row.is_wrong = row.is_wrong || (wrong_in_place && wrong_in_place->number() != 0);
  }
  return row;
}

/// Passes over text around the report, such as a Markdown fence.
JsonValue parse_report(const TextFile& file) {
  const std::string_view text = file.text;
  const std::size_t start = std::min(text.find('{'), text.size());
  std::string_view report = text.substr(start);
  if (contains(report, "}")) report = report.substr(0, report.rfind('}') + 1);
  const auto lines_before = static_cast<int>(std::ranges::count(text.substr(0, start), '\n'));
  return JsonValue::parse({file.name, std::string(report)}, lines_before + 1);
}

std::vector<Run> read_report(const TextFile& file, Warnings& warnings) {
  const JsonValue report = parse_report(file);
  Job job;
  if (const auto args = items_or_none(report, "args"); !args.empty()) {
    job.test = test_named_in(args.front().text());
  }
  for (const JsonValue& entry : items_or_none(report, "env")) {
    const std::string assignment = printable(entry.text());
    const auto equals = assignment.find('=');
    if (!assignment.starts_with("NCCL_") || equals == std::string::npos) continue;
    set_variable(job.settings, assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  if (const auto version = report.find("nccl_version")) {
    job.library = nccl_of_version_code(version->count(0, largest_int));
  }
  if (const auto config = report.find("config")) read_config(*config, job);
  for (const JsonValue& result : items_or_none(report, "results")) {
    job.rows.push_back(row_of(result));
  }
  std::vector<Run> runs;
  append_runs(job, file.name, runs, warnings);
  return runs;
}

bool is_report(std::string_view text) {
  return contains(text, "\"out_of_place\"") ||
         (contains(text, "\"nccl_version\"") && contains(text, "\"args\""));
}

}  // namespace

const Format nccl_tests_json{.name = "nccl-tests-json",
                             .expects = "the report of an nccl-tests run with -J that has results",
                             .recognises = is_report,
                             .read = read_report};

}  // namespace collsim::readers
