// The network profiles of Vidur and Vajra: rank 0's kernel times, in milliseconds.

#include <array>

#include "collsim/calibration/readers/formats.hpp"
#include "collsim/calibration/readers/runs.hpp"
#include "collsim/core/text.hpp"
#include "collsim/core/text_table.hpp"
#include "collsim/topology/topology.hpp"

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
  const Collective named = collective_names().parse(row.text("collective"));
  // Vidur's send_recv goes one way.
  Run run{.collective = named == Collective::sendrecv ? Collective::send : named,
          .data_type = DataType::float16,
          .is_kernel_time = true};
  place_ranks(run, row.count("num_workers", most_gpus), row.count("devices_per_node", most_gpus));
  return run;
}

std::vector<Run> read_vidur(const TextFile& file, Warnings& warnings) {
  RunCollector collector(file.name);
  read_table(file, vidur_columns, warnings, [&](const TableRow& row) {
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
