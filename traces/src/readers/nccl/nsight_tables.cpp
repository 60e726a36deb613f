#include "readers/nccl/nsight_tables.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>

#include <sqlite3.h>

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim::traces::nsight_reader {
namespace {

struct Row {
  sqlite3_stmt* statement;

  bool has(int column) const { return sqlite3_column_type(statement, column) != SQLITE_NULL; }
  std::int64_t integer(int column) const { return sqlite3_column_int64(statement, column); }
  std::string_view bytes(int column) const {
    const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, column));
    return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement, column))};
  }
};

class Database {
 public:
  explicit Database(std::string& bytes) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open(":memory:", &opened);
    connection_.reset(opened);
    check(status == SQLITE_OK);
    // A view could run without end.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    check(sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(bytes.data()),
                              std::ssize(bytes), std::ssize(bytes),
                              SQLITE_DESERIALIZE_READONLY) == SQLITE_OK);
  }

  template <typename Visit>
  void query(const std::string& sql, Visit visit) const {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr) == SQLITE_OK);
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared,
                                                                               sqlite3_finalize);
    int status = SQLITE_ROW;
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) visit(Row{prepared});
    check(status == SQLITE_DONE);
  }

  /// An export has only the tables that hold something.
  bool has(std::string_view table, std::string_view column = "start") const {
    bool is_there = false;
    query(fmt::format("PRAGMA table_info({})", table),
          [&](Row row) { is_there = is_there || row.bytes(1) == column; });
    return is_there;
  }

 private:
  void check(bool succeeded) const {
    if (succeeded) return;
    throw InputError("cannot be read ({}). Export it again with nsys export --type sqlite",
                     printable(sqlite3_errmsg(connection_.get())));
  }

  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, sqlite3_close};
};

using Strings = std::map<std::int64_t, std::string>;
/// By schema and by an entry's name.
using Offsets = std::map<std::uint64_t, std::map<std::string, std::uint64_t>>;

template <typename Number>
std::optional<Number> number_at(std::string_view bytes, std::uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Number)) return std::nullopt;
  Number number{};
  std::memcpy(&number, bytes.data() + offset, sizeof(Number));
  return number;
}

/// A blob has four numbers of 64 bits, the second of them its schema, and then NCCL's struct.
Payload payload_of(std::string_view blob, const Offsets& offsets) {
  constexpr std::size_t header = 32;
  Payload payload;
  const auto schema = offsets.find(number_at<std::uint64_t>(blob, 8).value_or(0));
  if (schema == offsets.end() || blob.size() < header) return payload;
  blob.remove_prefix(header);
  for (const auto& [name, offset] : schema->second) {
    if (name == "NCCL communicator ID") {
      payload.communicator = number_at<std::uint64_t>(blob, offset);
    }
    if (name == "Message size [bytes]" || name == "Bytes") {
      payload.bytes = number_at<Bytes>(blob, offset);
    }
    if (name == "Peer rank" || name == "Root") payload.peer = number_at<int>(blob, offset);
    if (name == "No. of ranks") payload.ranks = number_at<int>(blob, offset);
    if (name == "Rank") payload.rank = number_at<int>(blob, offset);
    if (name == "CUDA device") payload.device = number_at<int>(blob, offset);
  }
  return payload;
}

std::vector<Range> read_ranges(const Database& database, Strings& strings) {
  std::vector<Range> ranges;
  if (!database.has("NVTX_EVENTS")) return ranges;
  Offsets offsets;
  if (database.has("NVTX_PAYLOAD_SCHEMA_ENTRIES", "name")) {
    database.query(
        R"(SELECT schemaId, name, "offset" FROM NVTX_PAYLOAD_SCHEMA_ENTRIES)",
        [&](Row row) { offsets[row.integer(0)][std::string(row.bytes(1))] = row.integer(2); });
  }
  database.query(fmt::format(R"(SELECT start, "end", globalTid, text, textId, {} FROM NVTX_EVENTS)",
                             database.has("NVTX_EVENTS", "binaryData") ? "binaryData" : "NULL"),
                 [&](Row row) {
                   const std::string_view name =
                       row.has(3) ? row.bytes(3) : strings[row.integer(4)];
                   if (!row.has(1) || !name.starts_with("nccl")) return;
                   ranges.push_back({row.integer(0), row.integer(1), row.integer(2),
                                     std::string(name), payload_of(row.bytes(5), offsets)});
                 });
  std::ranges::stable_sort(ranges, {},
                           [](const Range& range) { return std::pair(range.thread, range.start); });
  return ranges;
}

std::vector<Activity> read_activities(const Database& database, Strings& strings) {
  std::vector<Activity> activities;
  // Correlation ids count within a process, and a graph's launch has many kernels.
  std::multimap<std::pair<std::int64_t, std::int64_t>, std::size_t> nccl_kernels;
  for (const std::string_view kind : {"KERNEL", "MEMCPY", "MEMSET"}) {
    const std::string table = fmt::format("CUPTI_ACTIVITY_KIND_{}", kind);
    if (!database.has(table)) continue;
    database.query(
        fmt::format(
            R"(SELECT start, "end", globalPid, deviceId, streamId, correlationId, {} FROM {})",
            kind == "KERNEL" ? "shortName" : "NULL", table),
        [&](Row row) {
          const Activity& activity = activities.emplace_back(
              Activity{row.integer(0), row.integer(1), process_of(row.integer(2)), row.integer(3),
                       row.integer(4), row.has(6) ? strings[row.integer(6)] : lower(kind)});
          if (activity.name.starts_with("nccl")) {
            nccl_kernels.emplace(std::pair(activity.process, row.integer(5)),
                                 activities.size() - 1);
          }
        });
  }
  if (database.has("CUPTI_ACTIVITY_KIND_RUNTIME")) {
    database.query("SELECT start, globalTid, correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME",
                   [&](Row row) {
                     const auto [first, last] =
                         nccl_kernels.equal_range({process_of(row.integer(1)), row.integer(2)});
                     for (auto kernel = first; kernel != last; ++kernel) {
                       activities[kernel->second].launch_time = row.integer(0);
                       activities[kernel->second].launch_thread = row.integer(1);
                     }
                     nccl_kernels.erase(first, last);
                   });
  }
  std::ranges::stable_sort(activities, {}, &Activity::start);
  return activities;
}

}  // namespace

Tables read_tables(std::string& database) {
  const Database opened(database);
  Strings strings;
  opened.query("SELECT id, value FROM StringIds",
               [&](Row row) { strings[row.integer(0)] = printable(row.bytes(1).substr(0, 200)); });
  return {read_activities(opened, strings), read_ranges(opened, strings)};
}

}  // namespace collsim::traces::nsight_reader
