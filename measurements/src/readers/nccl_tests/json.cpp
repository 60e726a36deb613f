// The report that nccl-tests writes with -J.

#include <algorithm>
#include <limits>

#include "collsim/core/json_reader.hpp"
#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"
#include "readers/formats.hpp"
#include "readers/nccl_tests/job.hpp"
#include "readers/runs.hpp"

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
  if (const auto count = config.find("aggregated_iterations"))
    job.flags["agg_iters"] = count->text();
  if (const auto blocks = config.find("blocking_collectives"); blocks && blocks->flag())
    job.flags.emplace("blocking", "1");
  const auto factor = config.find("step_factor");
  const auto step = factor ? factor : config.find("step_bytes");
  const auto least = config.find("minimum_bytes");
  if (const auto most = config.find("maximum_bytes"); most && least && step) {
    job.sizes = {least->as(parse_size), most->as(parse_size), step->as(parse_size),
                 factor.has_value()};
  }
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
  const Bytes size = result.at("size").as(parse_size);
  ResultRow row{.sample = {size, block.at(block.find("cpu_time") ? "cpu_time" : "time")
                                     .as([&](std::string_view text) {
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

/// Passes over text around the report, such as a Markdown fence. Nothing if the report lacks its
/// end, as a killed process leaves it.
std::optional<JsonValue> parse_report(const TextFile& file) try {
  const std::string_view text = file.text;
  const std::size_t start = std::min(text.find('{'), text.size());
  std::string_view report = text.substr(start);
  if (contains(report, "}")) report = report.substr(0, report.rfind('}') + 1);
  const auto lines_before = static_cast<int>(std::ranges::count(text.substr(0, start), '\n'));
  return JsonValue::parse({file.name, std::string(report)}, lines_before + 1);
} catch (const InputError&) {
  if (std::ranges::count(file.text, '{') > std::ranges::count(file.text, '}')) return std::nullopt;
  throw;
}

void read_args(const std::vector<JsonValue>& args, Job& job) {
  std::vector<std::string> words(args.size());
  std::ranges::transform(args, words.begin(), &JsonValue::text);
  if (words.empty()) return;
  job.test = test_named_in(words.front());
  read_flags(std::vector<std::string_view>(words.begin() + 1, words.end()), job.flags);
}

/// `okay` is true, false or "unchecked".
bool says_not_okay(const JsonValue& check) try {
  const auto okay = check.find("okay");
  return okay && !okay->flag();
} catch (const InputError&) {
  return false;
}

/// After an error the program closes the report where it stands, so it lacks the later keys.
void read_outcome(const JsonValue& report, bool has_cut_row, const Location& where, Job& job) {
  std::string error;
  for (const JsonValue& entry : items_or_none(report, "errors")) {
    if (error.empty()) error = printable(trim(entry.text()));
  }
  const auto check = report.find("out_of_bounds");
  job.has_footer = check.has_value();
  if (check && (says_not_okay(*check) || check->text_or("count", "0") != "0")) {
    job.failure = {
        .kind = FailureKind::wrong_data,
        .where = where,
        .detail = fmt::format("out_of_bounds counts {}", check->text_or("count", "some"))};
  } else if (const auto rate = report.find("average_bus_bandwidth"); rate && says_not_okay(*rate)) {
    job.failure = {.where = where, .detail = "its bandwidth is below NCCL_TESTS_MIN_BW"};
  } else if (!check && !error.empty()) {
    job.failure = {.where = where, .message = error};
  } else if (!check && (has_cut_row || job.rows.empty() ||
                        (report.find("start_time") && !report.find("end_time")))) {
    job.failure = {.kind = FailureKind::stopped_early,
                   .where = where,
                   .detail = "the report ends before its results do"};
  }
}

std::vector<Run> read_report(const TextFile& file, Warnings& warnings) {
  const Location where{file.name};
  const std::optional<JsonValue> whole = parse_report(file);
  if (!whole) {
    return {{.where = where,
             .failure = RunFailure{.kind = FailureKind::stopped_early,
                                   .where = where,
                                   .detail = "the report is cut off"}}};
  }
  const JsonValue& report = *whole;
  Job job;
  read_args(items_or_none(report, "args"), job);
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
  bool has_cut_row = false;
  bool has_in_place = false;
  for (const JsonValue& result : items_or_none(report, "results")) {
    const auto block = result.find("out_of_place");
    has_cut_row = !block || (has_in_place && !result.find("in_place"));
    has_in_place = result.find("in_place").has_value();
    if (!block) continue;
    if (block->find("cpu_time")) job.flags["report_cputime"] = "1";
    job.rows.push_back(row_of(result));
  }
  read_outcome(report, has_cut_row, where, job);
  std::vector<Run> runs;
  append_runs(job, file.name, runs, warnings);
  return runs;
}

bool is_report(std::string_view text) {
  return contains(text, "\"out_of_place\"") ||
         (contains(text, "\"args\"") &&
          (contains(text, "\"nccl_version\"") ||
           (contains(text, "\"start_time\"") && !test_named_in(text).empty())));
}

}  // namespace

const Format nccl_tests_json{.name = "nccl-tests-json",
                             .expects = "the report of an nccl-tests run with -J that has results",
                             .recognises = is_report,
                             .read = read_report};

}  // namespace collsim::readers
