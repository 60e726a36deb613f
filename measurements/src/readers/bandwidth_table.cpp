// Columns that someone picked from nccl-tests' output: a size, and a bandwidth from which the time
// follows.

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>
#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"
#include "readers/formats.hpp"
#include "readers/runs.hpp"
#include "readers/table_columns.hpp"

namespace collsim::readers {
namespace {

constexpr std::array<std::string_view, 7> bandwidth_columns{
    "size", "time", "collective", "nodes", "gpus_per_node", "ranks", "inplace"};

/// A header in this reader's own names, with the units that its headings gave.
struct BandwidthHeader {
  char delimiter = '\t';  ///< or a space, for any run of them
  std::vector<std::string> columns;
  std::string size_suffix;
  Seconds time_unit = microsecond;
  double bytes_per_second = 1e9;

  bool has(std::string_view column) const { return std::ranges::count(columns, column) > 0; }
};

void add_heading(std::string heading, BandwidthHeader& header) {
  static const RE2 micro(R"([\x{B5}\x{3BC}])");
  static const RE2 size(
      "(?:message|msg|buffer|data)?(?:size|n?bytes)(?:in)?(?:b|bytes|([kmg]i?b))?");
  static const RE2 rate(
      "(?:outofplace|oop|avg)?(bus|alg)o?(?:bw|bandwidth)(?:([gm])b(?:it|yte)?p?s)?");
  static const RE2 time("(?:outofplace|oop|avg)?(?:time|latency)(us|ms)?");
  static const RE2 bits("[GM]b|(?i:bit)");
  RE2::Replace(&heading, micro, "u");
  std::string name = folded(heading);
  std::string kind;
  std::string unit;
  if (RE2::FullMatch(name, size, &unit)) {
    name = "size";
    header.size_suffix = unit;
  } else if (RE2::FullMatch(name, rate, &kind, &unit)) {
    name = kind + "bw";
    header.bytes_per_second =
        (unit == "m" ? 1e6 : 1e9) / (RE2::PartialMatch(heading, bits) ? 8 : 1);
  } else if (RE2::FullMatch(name, time, &unit)) {
    name = "time";
    header.time_unit = unit == "ms" ? millisecond : microsecond;
  } else if (name == "ngpus" || name == "gpus" || name == "nranks") {
    name = "ranks";
  }
  // The second of two blocks is the one in place.
  if (name.starts_with("inplace") || (header.has(name) && name != "wrong")) name = "inplace";
  header.columns.push_back(std::move(name));
}

std::optional<BandwidthHeader> bandwidth_header_in(std::string_view line) {
  constexpr std::size_t longest_header = 1024;
  static const RE2 rate("(?i)(?:bus|algo?)[ _]?(?:bw|bandwidth)");
  static const RE2 margin(R"(^[\s#|]+|[\s|]+$)");
  static const RE2 space_before_unit(R"( +([(\[]))");
  if (line.size() > longest_header || !RE2::PartialMatch(line, rate)) return std::nullopt;
  BandwidthHeader header;
  const std::size_t first = line.find_first_of("\t;|,");
  header.delimiter = first == std::string_view::npos ? ' ' : line[first];
  std::string text(line);
  if (header.delimiter != '\t') RE2::GlobalReplace(&text, margin, "");
  RE2::GlobalReplace(&text, space_before_unit, "\\1");
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view heading = rest.substr(0, rest.find(header.delimiter));
    if (!heading.empty() || header.delimiter != ' ') add_heading(std::string(heading), header);
    rest.remove_prefix(std::min(heading.size() + 1, rest.size()));
  }
  // Prose has spaces too, and so has the header of a whole log.
  const auto is_known = [](const std::string& column) {
    return column != "count" &&
           (is_common_column(column) || std::ranges::count(bandwidth_columns, column, folded) > 0);
  };
  if (!header.has("size") || !(header.has("busbw") || header.has("algbw")) ||
      (header.delimiter == ' ' && !std::ranges::all_of(header.columns, is_known)))
    return std::nullopt;
  return header;
}

/// The file as `read_table` takes it: with known headings, a delimiter, and a column in front,
/// since it takes a line of two cells for a title.
std::string with_plain_headings(std::string_view text, std::map<int, BandwidthHeader>& headers) {
  static const RE2 comment_or_units(R"(^\s*"?(?:#|//)|^[\s|,;]*\(B\))");
  std::string plain;
  int number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    const auto header = bandwidth_header_in(line);
    if (header) headers[number] = *header;
    if (!headers.empty() && (header || !RE2::PartialMatch(line, comment_or_units))) {
      const char given = headers.rbegin()->second.delimiter;
      const std::string delimiter(1, given == ' ' ? '\t' : given);
      std::string_view cells = given == '|' ? trim(line) : line;
      if (given == '|' && cells.starts_with('|')) cells.remove_prefix(1);
      if (header) {
        plain += fmt::format("-{}{}", delimiter, fmt::join(header->columns, delimiter));
      } else if (given == ' ') {
        plain += fmt::format("-\t{}", fmt::join(split(cells), "\t"));
      } else if (contains(cells, delimiter) || split(cells, " \t,;|").size() > 1) {
        plain += fmt::format("-{}{}", delimiter, cells);
      }
    }
    plain += '\n';
  }
  return plain;
}

Run bandwidth_conditions(const TableRow& row) {
  const auto count = [&](std::string_view column) {
    return row.optional_text(column).empty() ? 0 : row.count(column, most_gpus);
  };
  Run run = optional_conditions(row);
  if (const auto name = row.optional_text("collective"); !name.empty())
    run.collective = collective_names().parse(name);
  run.nodes = count("nodes");
  run.gpus_per_node = count("gpus_per_node");
  run.least_ranks = run.most_ranks = count("ranks");
  if (run.least_ranks == 0 && run.split.empty() && run.nodes > 0 && run.gpus_per_node > 0)
    place_ranks(run, row.count("nodes", most_gpus / run.gpus_per_node) * run.gpus_per_node,
                run.gpus_per_node);
  return run;
}

/// Nothing for a rate such as 0.02, whose rounding hides the time.
std::optional<Seconds> time_at_rate(const TableRow& row, std::string_view column,
                                    const BandwidthHeader& header, Bytes size) {
  constexpr std::size_t shortest_precise = std::string_view("0.012").size();
  const double rate = row.number(column);
  if (rate < 0) throw InputError("the {} is {}. Correct it, or remove the row", column, rate);
  if (rate == 0 || (rate < 0.1 && row.text(column).size() < shortest_precise)) return std::nullopt;
  const double seconds = static_cast<double>(size) / (rate * header.bytes_per_second);
  return parse_time(fmt::format("{:.9f}", seconds * 1e6), microsecond, size);
}

std::vector<Run> read_bandwidth_table(const TextFile& file, Warnings& warnings) {
  std::map<int, BandwidthHeader> headers;
  const TextFile plain{file.name, with_plain_headings(file.text, headers)};
  RunCollector collector(file.name);
  bool is_first_row = true;
  read_table(plain, std::span(bandwidth_columns).first(1), warnings, [&](const TableRow& row) {
    if (std::exchange(is_first_row, false))
      warn_of_unused_columns(row, bandwidth_columns, file.name, warnings);
    const BandwidthHeader& header = std::prev(headers.upper_bound(row.line))->second;
    Run run = bandwidth_conditions(row);
    const Bytes size =
        header.size_suffix.empty()
            ? row.size("size")
            : parse_size(fmt::format("{}{}", row.number("size"), upper(header.size_suffix)));
    const bool has_only_busbw = !header.has("time") && !header.has("algbw");
    if (has_only_busbw) run.convention = Convention::bus_bandwidth;
    const std::optional<Seconds> time =
        header.has("time") ? row.time("time", header.time_unit, size)
                           : time_at_rate(row, has_only_busbw ? "busbw" : "algbw", header, size);
    if (time) {
      collector.add(std::move(run), {size, *time, row.line, false, has_wrong_data(row)});
    } else {
      warnings.push_back(Location{file.name, row.line}.prefix(
          "the bandwidth has too few digits to give a time; left out"));
    }
  });
  std::vector<Run> runs = collector.take();
  for (Run& run : runs) {
    if (run.collective && run.least_ranks > 0)
      located(run.where, [&] { convert_samples(run, *run.collective, run.least_ranks); });
  }
  return runs;
}

/// A plain table or a log may show bandwidths too.
bool is_bandwidth_table(std::string_view text) {
  for (const std::string_view line : lines_of(text)) {
    if (const auto header = bandwidth_header_in(line)) {
      const bool is_plain = header->has("time") && header->has("collective") &&
                            header->has("nodes") && header->has("gpuspernode");
      return !(is_plain && contains(folded(line), "sizebytes") &&
               contains(folded(line), "timeus")) &&
             !(header->has("count") && header->has("time") && has_nccl_tests_row(text)) &&
             !contains(text, "Using devices");
    }
  }
  return false;
}

}  // namespace

const Format bandwidth_table{.name = "bandwidth-table",
                             .expects = "rows under a header with size, and busbw or algbw",
                             .recognises = is_bandwidth_table,
                             .read = read_bandwidth_table};

}  // namespace collsim::readers
