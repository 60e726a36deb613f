// The output of Ascend's hccl_test: size | time | bandwidth | check result.

#include <algorithm>

#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "readers/formats.hpp"
#include "readers/launchers.hpp"
#include "readers/runs.hpp"

namespace collsim::readers {
namespace {

bool has_hccl_header(std::string_view text) {
  static const RE2 header(R"((?i)data_size\(bytes\).*ave?g_time)");
  return RE2::PartialMatch(text, header);
}

void add_row(std::string_view line, const Location& where, Run& run, Warnings& warnings) {
  const std::vector<std::string_view> cells = split(line, "|");
  // A launcher's prefix may stand before the size.
  const auto words = split(cells.empty() ? "" : cells.front(), " \t:");
  if (words.empty() || words.back().find_first_of("0123456789") == std::string_view::npos) return;
  if (cells.size() < 3) {
    if (to_number(words.back()) && (words.size() == 1 || contains(line, "|"))) {
      warnings.push_back(where.prefix("the row is cut off; left out"));
      mark_cut(run, where);
    }
    return;
  }
  if (run.samples.empty()) run.where = where;
  unmark_cut(run);
  located(where, [&] {
    const Bytes size = parse_size(words.back());
    run.samples.push_back({size, parse_time(trim(cells[1]), microsecond, size), where.line});
  });
  if (contains(lower(line), "failed")) mark_last_sample_wrong(run);
}

void refuse_emulator(const Run& run) {
  const auto is_placeholder = [](const Sample& sample) {
    return sample.time == 1000 * microsecond;
  };
  if (!run.samples.empty() && std::ranges::all_of(run.samples, is_placeholder)) {
    throw InputError("{}", run.where.prefix("every time is 1000.00 us, which is what the emulator "
                                            "prints. Run hccl_test on NPUs"));
  }
}

std::vector<Run> read_hccl_test(const TextFile& file, Warnings& warnings) {
  static const RE2 program(R"(\b([a-z_]+)_test\b)");
  std::vector<Run> runs;
  std::optional<Collective> commanded;
  Location where{file.name};
  for (const std::string_view line : lines_of(file.text)) {
    ++where.line;
    std::string name;
    if (has_hccl_header(line)) {
      Run& run = runs.emplace_back();
      run.collective = std::exchange(commanded, {});
      run.where = where;
      run.library = "hccl";
    } else if (RE2::PartialMatch(line, program, &name) && collective_names().find(name)) {
      commanded = collective_names().find(name);
    } else if (!runs.empty() && !failure_in(line, where)) {
      add_row(line, where, runs.back(), warnings);
    }
  }
  finish_printed_tables(file, runs);
  std::ranges::for_each(runs, refuse_emulator);
  return runs;
}

}  // namespace

const Format hccl_test{.name = "hccl-test",
                       .expects = "hccl_test's rows, under their header data_size(Bytes)",
                       .recognises = has_hccl_header,
                       .read = read_hccl_test};

}  // namespace collsim::readers
