#include "collsim/core/file_kind.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <re2/re2.h>

namespace collsim {
namespace {

struct KindMark {
  KindMark(FileKind of, std::string_view called, const std::string& start)
      : kind(of), name(called), pattern("(?s)^" + start, RE2::Latin1) {}

  FileKind kind;
  std::string_view name;
  RE2 pattern;
};

/// Users edit these, so comments and other keys may come first.
std::string json_of_format(const std::string& format) {
  return R"(\s*[{/].*?"format"\s*:\s*"collsim-)" + format + '"';
}

/// A replay's result comes before the trace, since it may hold one.
const auto& kind_marks() {
  using enum FileKind;
  static const std::array<KindMark, 12> marks{{
      {page, "page", R"(<!doctype html>.{0,1000}<title>collsim )"},
      {drawing, "drawing of a topology", R"(graph topology \{\s+fabric )"},
      {tuner_file, "tuner file", "# Predicted by collsim "},
      {capture, "file of a capture", "collsim-capture-(log|index) "},
      {timeline, "timeline",
       R"(\{"traceEvents":\[\s*(\]\}\s*$|\{"pid":\d+,"tid":0,"ph":"M","name":"process_name",)"
       R"("args":\{"name":"rank \d+ (predicted|measured)))"},
      // Version 0.1.0 names no writer, but alone spells out its first node's id of 0.
      {chakra, "Chakra export",
       R"(.{1,5}\x0a\x050\.0\.4(\x12.{1,5}\x0a.collsim_|.{1,5}\x08\x00\x12.## process_group:init))"},
      {chakra_groups, "file of ASTRA-sim's groups",
       R"(\{(\s*"\d+": \[[\d, ]*(\],?|$))*\s*\}?\s*$)"},
      {journal, "journal", json_of_format("sweep-journal")},
      {replay_result, "replay's result", json_of_format("replay")},
      {trace, "trace in collsim's format", json_of_format("trace")},
      {profile, "profile", json_of_format("profile")},
      {topology, "topology in collsim's format", json_of_format("topology")},
  }};
  return marks;
}

}  // namespace

std::optional<FileKind> file_kind_of(std::string_view head) {
  for (const KindMark& mark : kind_marks()) {
    if (RE2::PartialMatch(head, mark.pattern)) return mark.kind;
  }
  return std::nullopt;
}

std::string_view name_of(FileKind kind) {
  return std::ranges::find(kind_marks(), kind, &KindMark::kind)->name;
}

}  // namespace collsim
