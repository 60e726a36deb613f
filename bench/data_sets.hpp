#pragma once

#include <cstdlib>
#include <deque>

#include "collsim/calibration/fit/sites.hpp"
#include "collsim/core/text.hpp"
#include "collsim/core/text_table.hpp"
#include "collsim/topology/load.hpp"

namespace collsim::bench {

/// One published file, on the system that it came from.
struct DataSet {
  std::string file;  ///< relative to the data folder
  Setup setup;
  std::vector<Series> series;

  std::string name() const {
    return file.substr(file.find('/') + 1, file.rfind('.') - file.find('/') - 1);
  }
};

inline std::string data_folder() {
  const char* folder = std::getenv("COLLSIM_DATA");
  return folder != nullptr ? folder : "../shared/data";
}

/// `flags` are those of the command line.
inline DataSet load_set(const std::string& file, std::string_view flags) {
  DataSet set{file};
  const auto words = split(flags);
  for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
    const std::string_view value = words[i + 1];
    if (words[i] == "--topology") {
      set.setup.topology = load_preset(value);
    } else if (words[i] == "--library") {
      set.setup.library.library = value;
    } else if (words[i] == "--channels") {
      set.setup.library.channels = parse_count(value, words[i], 1, most_gpus);
    } else {
      ensure(words[i] == "--set", "a data set has an unknown flag");
      set.setup.set(value);
    }
  }
  Warnings warnings;
  const std::string path = data_folder() + "/" + file;
  std::vector<Run> runs = read_runs({&path, 1}, "", warnings);
  for (Run& run : runs) run.where.file = file;
  set.series = place_runs(std::move(runs), set.setup, warnings);
  for (const std::string& warning : warnings) {
    if (contains(warning, "This run is left out")) fmt::print(stderr, "{}\n", warning);
  }
  return set;
}

/// The sets that a folder's index.csv lists.
inline std::deque<DataSet> load_folder(std::string_view folder) {
  std::deque<DataSet> sets;
  Warnings warnings;
  constexpr std::array<std::string_view, 2> columns{"file", "system"};
  read_table(read_text_file(fmt::format("{}/{}/index.csv", data_folder(), folder)), columns,
             warnings, [&](const TableRow& row) {
               sets.push_back(
                   load_set(fmt::format("{}/{}", folder, row.text("file")), row.text("system")));
             });
  return sets;
}

inline DataSet load_p3dn_log() {
  return load_set("core/aws-p3dn-2n-all-reduce.txt",
                  "--topology aws-p3dn --library nccl@2.4 --channels 4");
}

/// Everything that the shipped profile is fitted to: healthy runs on hardware that a preset
/// describes.
inline std::deque<DataSet> load_healthy_sets() {
  std::deque<DataSet> sets = load_folder("measurements");

  sets.push_back(load_p3dn_log());
  sets.push_back(load_set("core/azure-ndv4-mscclpp.txt", "--topology azure-ndv4"));
  return sets;
}

/// The two p3dn sets disagree twofold on EFA's latency, and the profile follows the one that
/// reaches large sizes.
inline std::vector<Site> sites_of(const std::deque<DataSet>& sets,
                                  const DataSet* except = nullptr) {
  std::vector<Site> sites;
  for (const DataSet& set : sets) {
    if (&set != except) sites.push_back({set.series, set.name() == "p3dn-2n" ? 0.2 : 1});
  }
  return sites;
}

}  // namespace collsim::bench
