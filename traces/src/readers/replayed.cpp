#include "collsim/traces/readers/replayed.hpp"

#include <algorithm>
#include <filesystem>

#include <re2/re2.h>

#include "collsim/traces/readers/trace_file.hpp"
#include "readers/formats.hpp"
#include "readers/json_text.hpp"

namespace collsim::traces {
namespace replayed_file {

constexpr int newest_version = 1;

bool recognises(const TraceFile& file) {
  static const RE2 marker(R"("format"\s*:\s*"collsim-replay")", RE2::Latin1);
  static const RE2 has_trace(R"("has_trace"\s*:\s*true)", RE2::Latin1);
  return RE2::PartialMatch(file.head(), marker) && RE2::PartialMatch(file.head(), has_trace);
}

Recording read(TraceFile& file) {
  std::string_view trace;
  bool is_complete = true;
  const JsonText root(file);
  root.for_each_member([&](std::string_view key, const JsonText& value) {
    if (key == "trace") trace = value.text();
    if (key == "complete") is_complete = value.text().starts_with("true");
    if (key == "version" && value.read(integer_of) > newest_version) {
      value.fail(fmt::format("this collsim reads up to version {}. Upgrade it", newest_version));
    }
  });
  if (trace.empty())
    root.fail(
        fmt::format("this replay holds no trace. Give the result of `replay {}`", flag::trace));
  // The rest becomes blanks, so that lines keep their numbers.
  const auto first = file.bytes.begin() + (trace.data() - file.bytes.data());
  const auto is_text = [](char c) { return c != '\n'; };
  std::replace_if(file.bytes.begin(), first, is_text, ' ');
  std::replace_if(first + std::ssize(trace), file.bytes.end(), is_text, ' ');
  Recording recording = native.read(file);
  if (!is_complete) recording.whole->notes.push_back(file.path + ": the replay did not finish");
  return recording;
}

}  // namespace replayed_file

const Format replayed{"replayed-trace", replayed_file::recognises, replayed_file::read};

bool is_replayed_trace(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) && replayed.recognises(load_head(path));
}

}  // namespace collsim::traces
