#include "readers/nccl_tests/line.hpp"

#include <array>

#include <re2/re2.h>

namespace collsim::readers {
namespace {

std::string cell_before_host(std::string_view glued, std::string_view likely_host) {
  static const RE2 cell(
      R"(^(-1|N/A|\de[-+]\d\d|\d+\.\d\d?|0|\d+|sum|prod|max|min|avg|none|half|float|double))");
  if (!likely_host.empty() && glued.ends_with(likely_host)) {
    return std::string(glued.substr(0, glued.size() - likely_host.size()));
  }
  std::string found;
  RE2::PartialMatch(glued, cell, &found);
  return found;
}

}  // namespace

LogLine part_line(std::string_view line, std::string_view likely_host) {
  static const RE2 colour(R"(\x1b\[[0-9;?]*[A-Za-z])");
  static const RE2 tag_or_hard_space(R"(\[\d+,\d+\]<std(?:out|err)>:|\x{A0}|\x{FEFF})");
  // Newer versions put a time before the host.
  static const RE2 debug_start(
      R"((?:\[\d{4}-[-\d :.]+\] )?(\S*):\d+:\d+ \[-?\d+\] (?:\S+ ){0,3}?NCCL (?:INFO|WARN|TRACE))");
  std::string text(line);
  RE2::GlobalReplace(&text, colour, "");
  RE2::GlobalReplace(&text, tag_or_hard_space, " ");
  std::array<re2::StringPiece, 2> match;
  if (!debug_start.Match(text, 0, text.size(), RE2::UNANCHORED, match.data(), match.size())) {
    return {.output = std::move(text)};
  }
  const std::size_t start = match[0].data() - text.data();
  const std::string_view glued(match[1].data(), match[1].size());
  return {text.substr(0, start) + cell_before_host(glued, likely_host), text.substr(start),
          start == 0 ? std::string(glued) : host_after_cell(glued, likely_host)};
}

std::string host_after_cell(std::string_view glued, std::string_view likely_host) {
  return std::string(glued.substr(cell_before_host(glued, likely_host).size()));
}

}  // namespace collsim::readers
