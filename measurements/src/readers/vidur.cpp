// The network profiles of Vidur and Vajra: rank 0's kernel times, in milliseconds.

#include <array>

#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"
#include "readers/formats.hpp"
#include "readers/runs.hpp"
#include "readers/table_columns.hpp"

namespace collsim::readers {
namespace {

constexpr std::array<std::string_view, 4> vidur_columns{"num_workers", "size", "collective",
                                                        "devices_per_node"};

/// A kernel's time includes waiting for other ranks, whose outliers ruin the mean.
std::string_view median_column(const TableRow& row) {
  for (const std::string& column : row.columns) {
    if (column.ends_with("median") && !row.optional_text(column).empty()) return column;
  }
  throw InputError("the row has no time_stats.*.median. Fill it in, or remove the row");
}

Run vidur_conditions(const TableRow& row) {
  Run run = optional_conditions(row);
  const Collective named = collective_names().parse(row.text("collective"));
  // Vidur's send_recv goes one way.
  run.collective = named == Collective::sendrecv ? Collective::send : named;
  run.data_type = run.data_type.value_or(DataType::float16);
  run.is_kernel_time = true;
  place_ranks(run, row.count("num_workers", most_gpus), row.count("devices_per_node", most_gpus));
  return run;
}

/// The others are statistics of the same calls, pandas' index, and the size of the profiled node.
void warn_of_foreign_columns(const TableRow& row, const std::string& file, Warnings& warnings) {
  std::vector<std::string_view> own{"rank", "max_devices_per_node", "unnamed0"};
  own.insert(own.end(), vidur_columns.begin(), vidur_columns.end());
  for (const std::string& column : row.columns) {
    if (column.starts_with("timestats")) own.emplace_back(column);
  }
  warn_of_unused_columns(row, own, file, warnings);
}

std::vector<Run> read_vidur(const TextFile& file, Warnings& warnings) {
  RunCollector collector(file.name);
  bool is_first_row = true;
  read_table(file, vidur_columns, warnings, [&](const TableRow& row) {
    if (std::exchange(is_first_row, false)) warn_of_foreign_columns(row, file.name, warnings);
    Run conditions = vidur_conditions(row);
    const Bytes size = row.size("size");
    collector.add(std::move(conditions),
                  {size, row.time(median_column(row), millisecond, size), row.line});
  });
  std::vector<Run> runs = collector.take();
  for (const Run& run : runs) {
    if (!has_pieces(*run.collective)) continue;
    warnings.push_back(fmt::format("{}: taking the size of {} for the whole buffer, not one piece",
                                   file.name, name_of(*run.collective)));
  }
  return runs;
}

}  // namespace

const Format vidur{
    .name = "vidur",
    .expects =
        "rows under a header with time_stats.*.median, num_workers, size, collective and "
        "devices_per_node",
    .recognises = [](std::string_view text) { return has_header(text, vidur_columns); },
    .read = read_vidur};

}  // namespace collsim::readers
