#include "outputs.hpp"

#include <algorithm>
#include <filesystem>

#include "collsim/api/commands.hpp"
#include "collsim/core/paths.hpp"
#include "collsim/core/text.hpp"
#include "collsim/replay/capture/folder.hpp"
#include "collsim/topology/load.hpp"
#include "collsim/traces/chakra_files.hpp"
#include "collsim/traces/read_trace.hpp"
#include "collsim/traces/readers/trace_file.hpp"

namespace collsim::api {
namespace {

namespace fs = std::filesystem;

/// A file that a command writes. For Chakra it is a prefix, and for a capture or journal a folder.
struct Output {
  std::string flag;
  std::string path;
  FileKind kind;
};

bool is_folder_of_files(const Output& output) {
  return output.kind == FileKind::capture || output.kind == FileKind::journal;
}

/// The files that an output may replace or remove. A journal only adds files of new names.
std::vector<Output> files_at_stake(const Output& output) {
  std::vector<Output> files;
  if (output.kind == FileKind::chakra) {
    const std::string prefix = chakra_prefix_of(output.path);
    files.push_back({output.flag, chakra_groups_file(prefix), FileKind::chakra_groups});
    files.push_back({output.flag, chakra_rank_file(prefix, 0), FileKind::chakra});
    for (const auto& [rank, path] : chakra_files_at(prefix)) {
      if (rank > 0) files.push_back({output.flag, path, FileKind::chakra});
    }
  } else if (output.kind == FileKind::capture) {
    for (const fs::path& path : capture::files_in(output.path))
      files.push_back({output.flag, path, FileKind::capture});
  } else if (output.kind != FileKind::journal) {
    files.push_back(output);
  }
  return files;
}

void check_place(const Output& output) {
  const bool is_flag =
      output.path.starts_with("--") || (output.path.starts_with('-') && output.path.size() == 2);
  if (is_flag) {
    throw InputError("{} takes a {}, not {}. Put its name after the flag", output.flag,
                     is_folder_of_files(output) ? "folder" : "file", quote(output.path));
  }
  if (output.path == "-") {
    throw InputError("{} takes a file, not '-'. For the standard output, write /dev/stdout",
                     output.flag);
  }
  std::error_code absent;
  if (is_folder_of_files(output)) {
    if (!fs::exists(output.path, absent) || fs::is_directory(output.path, absent)) return;
    throw InputError("{}: cannot be used as a folder, since it is a file. Give {} another path",
                     output.path, output.flag);
  }
  if (output.kind == FileKind::chakra && chakra_prefix_of(output.path).ends_with('/')) {
    throw InputError("Chakra's files need a prefix for their names. Write {} {}step", output.flag,
                     chakra_prefix_of(output.path));
  }
  for (const Output& file : files_at_stake(output)) check_can_be_written(file.path);
}

/// The inputs that are there, with the files that a trace is read from.
std::vector<std::string> input_files(const RequestBase& request) {
  std::vector<std::string> inputs;
  std::error_code absent;
  const std::vector<std::string_view> presets = preset_names();
  for (const std::string& value : request.input_values) {
    // A file may also be named as in --vary topology=a.json,b.json.
    std::vector<std::string_view> names = split(value, "=,[]");
    names.emplace_back(value == "-" ? std::string_view("/dev/stdin") : value);
    for (const std::string_view name : names) {
      if (std::ranges::count(presets, name) == 0 && fs::is_regular_file(trim(name), absent))
        inputs.emplace_back(trim(name));
    }
  }
  std::ranges::copy(request.files, std::back_inserter(inputs));
  std::ranges::copy(files_of_trace(request.traces, request.format), std::back_inserter(inputs));
  return inputs;
}

void check_is_of_its_kind(const Output& file) {
  if (file.kind == FileKind::capture && capture::is_named_as_log(file.path)) return;
  traces::TraceFile head;
  try {
    head = traces::load_head(file.path);
  } catch (const InputError&) {
    // Ranks of one capture clear its folder at the same time.
    if (std::error_code absent; !fs::exists(file.path, absent)) return;
    throw;
  }
  if (file_kind_of(head.head()) == file.kind) return;
  throw InputError("{} exists, and is no {}{}. Give {} another {}, or remove that file", file.path,
                   name_of(file.kind),
                   contains(name_of(file.kind), "collsim") ? "" : " of collsim's", file.flag,
                   file.kind == FileKind::capture ? "folder" : "name");
}

void check_are_apart(const Output& one, const Output& other) {
  const auto clashes = [&](const std::string& path) {
    std::error_code absent;
    return !fs::is_other(path, absent) && is_same_file(path, other.path);
  };
  bool is_shared = one.kind != FileKind::chakra && clashes(one.path);
  if (one.kind == FileKind::chakra) {
    const fs::path place = destination_of(other.path);
    const auto rank = to_integer(place.stem().extension().string().erase(0, 1));
    is_shared = rank && clashes(chakra_rank_file(chakra_prefix_of(one.path), *rank));
  }
  if (is_shared || std::ranges::any_of(files_at_stake(one), clashes, &Output::path)) {
    throw InputError("{} and {} name the same file, {}. Give each its own", one.flag, other.flag,
                     other.path);
  }
}

}  // namespace

void check_outputs(Request request) {
  RequestBase& base = std::visit([](RequestBase& own) -> RequestBase& { return own; }, request);
  std::vector<Output> outputs;
  for (const Option& option : options_of(request)) {
    for (const std::string& text : option.texts ? option.texts() : std::span<const std::string>()) {
      if (option.writes) {
        outputs.push_back({std::string(split(option.names, ",").front()), text, option.writes()});
      } else if (option.takes_paths()) {
        base.input_values.push_back(text);
      }
    }
  }
  std::vector<Output> present;
  for (const Output& output : outputs) {
    check_place(output);
    for (const Output& other : outputs) {
      if (&other != &output && other.kind != FileKind::chakra) check_are_apart(output, other);
    }
    std::ranges::copy_if(files_at_stake(output), std::back_inserter(present),
                         [](const Output& file) {
                           std::error_code absent;
                           return fs::is_regular_file(file.path, absent);
                         });
  }
  if (present.empty()) return;
  // Files of different sizes are different files, which spares most comparisons.
  std::multimap<std::uintmax_t, std::string> inputs;
  std::error_code absent;
  for (std::string& input : input_files(base)) {
    const std::uintmax_t size = fs::file_size(input, absent);
    if (!absent) inputs.emplace(size, std::move(input));
  }
  for (const Output& file : present) {
    const std::uintmax_t size = fs::file_size(file.path, absent);
    for (auto [input, end] = inputs.equal_range(size); input != end; ++input) {
      if (!fs::equivalent(input->second, file.path, absent)) continue;
      throw InputError("{} is one of the inputs. Give {} another file", file.path, file.flag);
    }
    if (size > 0) check_is_of_its_kind(file);
  }
}

}  // namespace collsim::api
