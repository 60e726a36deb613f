#include "collsim/calibration/read_measurements.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "collsim/calibration/readers/formats.hpp"
#include "collsim/core/names.hpp"

namespace collsim {
namespace {

using readers::Format;

/// The most distinctive come first: nccl-tests' rows are looked for in any text.
constexpr std::array formats{
    &readers::replay_result,  &readers::nccl_tests_json, &readers::mscclpp,   &readers::vidur,
    &readers::aiconfigurator, &readers::plain_table,     &readers::hccl_test, &readers::nccl_tests};

const Format& format_named(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Format* format : formats) {
    if (folded(format->name) == folded(name)) return *format;
    known.push_back(format->name);
  }
  throw unknown_name("measurement format", name, known);
}

const Format& format_of(const TextFile& file) {
  for (const Format* format : formats) {
    if (format->recognises(file.text)) return *format;
  }
  throw InputError(
      "{}: no measurements found. Give the output of nccl-tests, MSCCL++, hccl_test or a replay, a "
      "table "
      "from Vidur or aiconfigurator, or a CSV with the columns "
      "collective,nodes,gpus_per_node,size_bytes,time_us",
      file.name);
}

}  // namespace

std::vector<Run> read_measurements(const TextFile& file, std::string_view format,
                                   Warnings& warnings) {
  const Format& reader = format.empty() ? format_of(file) : format_named(format);
  Warnings raised;
  std::vector<Run> runs = reader.read(file, raised);
  if (runs.empty()) {
    throw InputError("{}: no measurements found. Give {}{}", file.name, reader.expects,
                     raised.empty() ? "" : fmt::format(" ({})", raised.front()));
  }
  // warn_once would take quadratic time on a long, damaged log.
  std::set<std::string> said(warnings.begin(), warnings.end());
  for (std::string& warning : raised) {
    if (said.insert(warning).second) warnings.push_back(std::move(warning));
  }
  return runs;
}

}  // namespace collsim
