// mscclpp-test's records: flat JSON objects, usually one on a line, among any other text.

#include <algorithm>

#include <re2/re2.h>

#include "collsim/core/json_reader.hpp"
#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"
#include "readers/formats.hpp"
#include "readers/launchers.hpp"
#include "readers/runs.hpp"

namespace collsim::readers {
namespace {

void add_record(const JsonValue& record, int line, RunCollector& runs) {
  constexpr int last_kernel = 1000;
  Run run;
  run.collective =
      record.at("name").as([](std::string_view name) { return collective_names().parse(name); });
  run.library = "mscclpp";
  run.launch = Launch::graph;
  run.algorithm = fmt::format("kernel{}", record.at("kernel").count(0, last_kernel));
  run.data_type = DataType::int32;
  const int ranks = record.at("ranks").count(1, most_gpus);
  record.at("ranksPerNode").as([&](std::string_view text) {
    place_ranks(run, ranks, parse_count(text, "it", 1, most_gpus));
  });
  const Bytes size = record.at("size").as(parse_size);
  const Seconds time = record.at("time").as(
      [&](std::string_view text) { return parse_time(text, microsecond, size); });
  runs.add(std::move(run), {size, time, line, record.text_or("target", "") == "latency"});
}

std::vector<Run> read_mscclpp(const TextFile& file, Warnings& warnings) {
  static const RE2 record_key(R"("(?:name|kernel|ranks|ranksPerNode|algBw|busBw)\"\s*:)");
  static const RE2 own_key(R"("(?:kernel|ranksPerNode|algBw)\")");
  std::string text;
  for (const std::string_view line : lines_of(file.text)) text.append(line).push_back('\n');
  RunCollector runs(file.name);
  int line = 1;
  int cut_line = 0;
  for (std::string_view rest = text; !rest.empty();) {
    // Each piece ends with a closing brace or before an opening one.
    const std::size_t brace = std::min(rest.find_first_of("{}", 1), rest.size());
    const bool is_closed = brace < rest.size() && rest[brace] == '}';
    const std::string_view piece = rest.substr(0, brace + (is_closed ? 1 : 0));
    if (piece.starts_with('{') && is_closed && RE2::PartialMatch(piece, own_key)) {
      add_record(JsonValue::parse({file.name, std::string(piece)}, line), line, runs);
      cut_line = 0;
    } else if (RE2::PartialMatch(piece, record_key)) {
      warnings.push_back(Location{file.name, line}.prefix("an incomplete record; left out"));
      cut_line = line;
    }
    line += static_cast<int>(std::ranges::count(piece, '\n'));
    rest.remove_prefix(piece.size());
  }
  std::vector<Run> read = runs.take();
  if (cut_line > 0) {
    if (read.empty()) read.push_back({.where = {file.name, cut_line}});
    mark_cut(read.back(), {file.name, cut_line});
  }
  add_reported_failures(file, read);
  return read;
}

}  // namespace

const Format mscclpp{
    .name = "mscclpp",
    .expects = "JSON lines with name, kernel, ranks, ranksPerNode, size and time",
    .recognises = [](std::string_view text) { return contains(text, "\"ranksPerNode\""); },
    .read = read_mscclpp};

}  // namespace collsim::readers
