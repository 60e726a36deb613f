// Ascend's profiler: a rank's communication.json, with its matrix and its metadata.

#include <filesystem>

#include "collsim/core/files.hpp"
#include "collsim/core/numerals.hpp"
#include "collsim/core/text.hpp"
#include "collsim/traces/readers/trace_file.hpp"
#include "readers/ascend/hccl_records.hpp"
#include "readers/formats.hpp"
#include "readers/record_values.hpp"

namespace collsim::traces {
namespace ascend_reader {
namespace {

namespace fs = std::filesystem;

/// The first of these paths that holds a file, gzipped or not. Its name is added to `read`.
std::optional<JsonValue> find_json(std::initializer_list<fs::path> paths,
                                   std::vector<std::string>& read) {
  for (const fs::path& path : paths) {
    for (const std::string& name : {path.string(), path.string() + ".gz"}) {
      std::error_code error;
      if (!fs::is_regular_file(name, error)) continue;
      read.push_back(name);
      return JsonValue::parse({name, load_trace_file(name).bytes});
    }
  }
  return std::nullopt;
}

/// Both files nest a step, "collective" or "p2p", and "name@group".
template <typename Visit>
void for_each_entry(const JsonValue& root, Visit visit) {
  for (const std::string& step : root.keys()) {
    const JsonValue scopes = root.at(step);
    for (const std::string& scope : scopes.keys()) {
      const JsonValue entries = scopes.at(scope);
      for (const std::string& key : entries.keys()) {
        if (key.starts_with("Total")) continue;
        const std::size_t at = std::min(key.find('@'), key.size());
        visit(step, printable(key.substr(0, at)),
              printable(key.substr(std::min(at + 1, key.size()))), entries.at(key));
      }
    }
  }
}

/// Runs `work` with the megabytes and milliseconds of a link, and places its complaints there.
template <typename Work>
void with_traffic(const JsonValue& link, Work work) {
  const auto size = link.find("Transit Size(MB)");
  const auto time = link.find("Transit Time(ms)");
  const double megabytes = size ? size->number() : 0;
  const double milliseconds = time ? time->number() : 0;
  try {
    work(megabytes, milliseconds);
  } catch (const InputError& error) {
    link.fail(error.what());
  }
}

HcclRecord read_call(std::string name, std::string group, const JsonValue& entry) {
  const JsonValue times = entry.at("Communication Time Info");
  HcclRecord record{std::move(name), std::move(group), times.at("Start Timestamp(us)").number(),
                    read_time(times.at("Elapse Time(ms)"), millisecond)};
  if (const auto links = entry.find("Communication Bandwidth Info")) {
    for (const std::string& transport : links->keys()) {
      with_traffic(links->at(transport), [&](double megabytes, double milliseconds) {
        record.add(transport, megabytes, milliseconds);
      });
    }
  }
  return record;
}

using CallIndex = std::map<std::tuple<std::string, std::string, std::string>, std::size_t>;

/// An older matrix lists every call. A newer one has a few samples of each link, with their names.
void read_matrix(const JsonValue& matrix, const CallIndex& index, HcclProfile& profile) {
  for_each_entry(matrix, [&](const std::string& step, const std::string& name,
                             const std::string& group, const JsonValue& links) {
    for (const std::string& pair : links.keys()) {
      const JsonValue link = links.at(pair);
      const std::string transport = link.text_or("Transport Type", "");
      const auto call = index.find({step, link.text_or("Op Name", name), group});
      with_traffic(link, [&](double megabytes, double milliseconds) {
        profile.links[group].add(pair, transport);
        if (call == index.end()) return;
        HcclRecord& record = profile.records[call->second];
        record.links.add(pair, transport);
        if (transport != "LOCAL") return;
        record.copies = {bytes_in_megabytes(megabytes), checked_time(milliseconds, millisecond)};
      });
    }
  });
}

/// The profiler knows a communicator by two polynomial hashes of its name, side by side.
std::string hash_of(std::string_view name) {
  std::uint32_t high = 0;
  std::uint32_t low = 0;
  for (const unsigned char letter : name) {
    high = high * 29 + letter;
    low = low * 131 + letter;
  }
  return std::to_string(std::uint64_t{high} << 32U | low);
}

void read_metadata(const JsonValue& metadata, HcclProfile& profile) {
  if (const auto job = metadata.find("distributed_args")) {
    if (const auto size = job->find("world_size")) {
      profile.world_size = size->count(1, most_trace_ranks);
    }
    if (const auto rank = job->find("rank")) profile.rank = rank->count(0, most_trace_ranks - 1);
  }
  const auto groups = metadata.find("parallel_group_info");
  for (const std::string& name : groups ? groups->keys() : std::vector<std::string>{}) {
    const JsonValue listed = groups->at(name);
    RecordedGroup& group = profile.groups[hash_of(name)];
    group = {.name = hash_of(name)};
    for (const JsonValue& rank : listed.at("global_ranks").items()) {
      group.ranks.push_back(rank.count(0, most_trace_ranks - 1));
    }
    group.size = static_cast<int>(group.ranks.size());
    group.place = listed.at("group_rank").count(0, group.size - 1);
    profile.rank = group.ranks[group.place];
  }
}

Recording read(TraceFile& file) {
  HcclProfile profile;
  CallIndex index;
  for_each_entry(JsonValue::parse({file.path, std::string(text_of(file))}),
                 [&](const std::string& step, const std::string& name, const std::string& group,
                     const JsonValue& entry) {
                   index[{step, name, group}] = profile.records.size();
                   profile.records.push_back(read_call(name, group, entry));
                 });
  const fs::path folder = fs::path(file.path).parent_path();
  std::vector<std::string> companions;
  const auto matrix = find_json({folder / "communication_matrix.json"}, companions);
  if (matrix) read_matrix(*matrix, index, profile);
  // The profiler leaves it one folder above ASCEND_PROFILER_OUTPUT.
  const auto metadata = find_json(
      {folder / "profiler_metadata.json", folder / ".." / "profiler_metadata.json"}, companions);
  if (metadata) read_metadata(*metadata, profile);
  Recording recording = recording_of(file.path, std::move(profile));
  recording.companions = std::move(companions);
  if (!matrix) {
    ++recording.notes["ranks without communication_matrix.json, which gives peers and small sizes"];
  }
  return recording;
}

bool recognises(const TraceFile& file) {
  return contains(file.head().substr(0, 64 * KiB), "\"Communication Time Info\"");
}

}  // namespace
}  // namespace ascend_reader

const Format ascend{"ascend", ascend_reader::recognises, ascend_reader::read};

}  // namespace collsim::traces
