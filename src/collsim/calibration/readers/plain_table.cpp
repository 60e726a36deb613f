// The table for any source that has no reader of its own.

#include <algorithm>
#include <array>

#include "collsim/calibration/readers/formats.hpp"
#include "collsim/calibration/readers/runs.hpp"
#include "collsim/core/text.hpp"
#include "collsim/core/text_table.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim::readers {
namespace {

constexpr std::array<std::string_view, 5> plain_table_columns{
    "collective", "nodes", "gpus_per_node", "size_bytes", "time_us"};
constexpr std::array<std::string_view, 4> optional{"library", "launch", "algorithm", "protocol"};

/// A number here means that an unquoted comma has shifted the cells.
std::string name_in(const TableRow& row, std::string_view column) {
  const std::string_view name = row.optional_text(column);
  if (to_number(name)) {
    throw InputError("the {} is {}. Give a name, and put quotes around a number with a comma",
                     column, quote(name));
  }
  return printable(lower(name));
}

Run conditions_of(const TableRow& row) {
  Run run;
  run.collective = collective_names().parse(row.text("collective"));
  run.library = name_in(row, "library");
  run.algorithm = name_in(row, "algorithm");
  run.protocol = name_in(row, "protocol");
  const int gpus_per_node = row.count("gpus_per_node", most_gpus);
  place_ranks(run, row.count("nodes", most_gpus / gpus_per_node) * gpus_per_node, gpus_per_node);
  if (const std::string launch = name_in(row, "launch"); !launch.empty()) {
    run.launch = launch_names().parse(launch);
  }
  return run;
}

/// A misspelt optional column would otherwise go unnoticed.
void warn_of_unused_columns(const TableRow& row, const Location& where, Warnings& warnings) {
  for (const std::string& column : row.columns) {
    if (column.empty() || std::ranges::count(plain_table_columns, column, folded) > 0 ||
        std::ranges::count(optional, column) > 0) {
      continue;
    }
    warnings.push_back(where.prefix(fmt::format("the column {} is not used", quote(column))));
  }
}

std::vector<Run> read_plain_table(const TextFile& file, Warnings& warnings) {
  RunCollector runs(file.name);
  bool is_first_row = true;
  read_table(file, plain_table_columns, warnings, [&](const TableRow& row) {
    if (std::exchange(is_first_row, false)) warn_of_unused_columns(row, {file.name}, warnings);
    Run conditions = conditions_of(row);
    const Bytes size = row.size("size_bytes");
    runs.add(std::move(conditions), {size, row.time("time_us", microsecond, size), row.line});
  });
  return runs.take();
}

}  // namespace

const Format plain_table{
    .name = "table",
    .expects = "rows under the header collective,nodes,gpus_per_node,size_bytes,time_us",
    .recognises = [](std::string_view text) { return has_header(text, plain_table_columns); },
    .read = read_plain_table};

}  // namespace collsim::readers
