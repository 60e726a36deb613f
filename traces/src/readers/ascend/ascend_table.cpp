// One rank's Ascend profile as a flat table, with a row for each call and kind of link.

#include <array>

#include "collsim/core/text.hpp"
#include "collsim/core/text_table.hpp"
#include "readers/ascend/hccl_records.hpp"
#include "readers/formats.hpp"
#include "readers/record_values.hpp"

namespace collsim::traces {
namespace ascend_table_reader {
namespace {

using ascend_reader::HcclRecord;

constexpr std::array<std::string_view, 8> required{
    "comm_group",           "op_name",          "start_timestamp_us",
    "elapsed_time_ms",      "link_type",        "link_transit_size_mb",
    "link_transit_time_ms", "matrix_rank_pairs"};

/// The matrix columns add up all of a call's links, as often as the matrix has sampled each.
void read_matrix(const TableRow& row, HcclRecord& record) {
  const auto pairs = split(row.optional_text("matrix_rank_pairs"), "; ");
  for (const std::string_view pair : pairs) {
    record.links.add(pair,
                     record.in_server.bytes == 0 && record.remote.bytes > 0 ? "RDMA" : "HCCS");
  }
  if (pairs.empty() || row.optional_text("matrix_pair_count").empty()) return;
  const double repeats =
      row.count("matrix_pair_count", most_trace_ranks) / static_cast<double>(pairs.size());
  const Bytes all =
      ascend_reader::bytes_in_megabytes(row.number("matrix_transit_size_mb") / repeats);
  record.copies = {std::max<Bytes>(all - record.in_server.bytes - record.remote.bytes, 0)};
}

Recording read(TraceFile& file) {
  ascend_reader::HcclProfile profile;
  // By group, name and start: the call, and the kinds of link that it has had a row for.
  std::map<std::tuple<std::string, std::string, double>,
           std::pair<std::size_t, std::set<std::string>>>
      calls;
  std::int64_t rows = 0;
  Warnings warnings;
  read_table({file.path, std::string(text_of(file))}, required, warnings, [&](const TableRow& row) {
    HcclRecord own{printable(row.text("op_name")), printable(row.text("comm_group")),
                   row.number("start_timestamp_us"),
                   checked_time(row.number("elapsed_time_ms"), millisecond)};
    const auto [call, is_new] = calls.try_emplace({own.group, own.name, own.start_us},
                                                  profile.records.size(), std::set<std::string>{});
    if (is_new) profile.records.push_back(std::move(own));
    auto& [index, transports] = call->second;
    HcclRecord& record = profile.records[index];
    const std::string_view transport = row.optional_text("link_type");
    ++rows;
    if (!transports.emplace(folded(transport)).second) return;
    record.add(transport, row.number("link_transit_size_mb"), row.number("link_transit_time_ms"));
    record.links = {};
    read_matrix(row, record);
  });
  Recording recording = ascend_reader::recording_of(file.path, std::move(profile));
  if (rows > std::ssize(calls)) {
    recording.notes["rows of a call that has one already, merged"] = rows - std::ssize(calls);
  }
  for (const std::string& warning : warnings) ++recording.notes[warning];
  return recording;
}

bool recognises(const TraceFile& file) {
  return has_header(file.head().substr(0, 16 * KiB), required);
}

}  // namespace
}  // namespace ascend_table_reader

const Format ascend_table{"ascend-table", ascend_table_reader::recognises,
                          ascend_table_reader::read};

}  // namespace collsim::traces
