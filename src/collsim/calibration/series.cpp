#include "collsim/calibration/series.hpp"

#include <algorithm>

#include "collsim/calibration/read_measurements.hpp"
#include "collsim/core/text.hpp"

namespace collsim {
namespace {

bool same_job(const System& a, const System& b) {
  return a.topology.node_count() == b.topology.node_count() && a.gpus_per_node == b.gpus_per_node &&
         a.split == b.split && a.library == b.library && a.launch == b.launch;
}

void attach_simulator(Series& series, std::span<const Series> earlier, Warnings& warnings) {
  const auto twin = std::ranges::find_if(
      earlier, [&](const Series& other) { return same_job(other.system, series.system); });
  series.simulator = twin != earlier.end()
                         ? twin->simulator
                         : std::make_shared<const Simulator>(series.system, warnings);
  for (const Sample& sample : series.run.samples) series.simulator->plan(series.call(sample));

  const Run& run = series.run;
  const int ranks = series.simulator->ranks();
  if (run.least_ranks > 0 && (ranks < run.least_ranks || ranks > run.most_ranks)) {
    warn_once(warnings,
              run.where.prefix(fmt::format("the flags give {}, but the rows were measured on {}{}",
                                           counted(ranks, "rank"), run.least_ranks,
                                           run.most_ranks > run.least_ranks ? " or more" : "")));
  }
}

void drop_empty_rows(Run& run, Warnings& warnings) {
  if (std::erase_if(run.samples, [](const Sample& sample) { return sample.size == 0; }) > 0) {
    warn_once(warnings,
              fmt::format("{}: rows of size 0 move nothing, and are left out", run.where.file));
  }
}

}  // namespace

std::string Series::title() const {
  const int width = system.gpus_per_node > 0 ? system.gpus_per_node
                                             : system.topology.node_types.front().gpu_count();
  std::string text =
      fmt::format("{} on {} x {}, {}", name_of(collective), system.topology.node_count(),
                  counted(width, "GPU"), simulator->library());
  if (simulator->group_count() > 1) text += fmt::format(", in {} groups", simulator->group_count());
  for (const std::string& forced : {system.library.algorithm, system.library.protocol}) {
    if (!forced.empty()) text += ", " + forced;
  }
  return text;
}

std::vector<Series> place_runs(std::vector<Run> runs, const Setup& setup, Warnings& warnings) {
  std::vector<Series> placed;
  std::vector<std::string> refusals;
  for (Run& run : runs) {
    drop_empty_rows(run, warnings);
    if (run.samples.empty()) continue;
    if (setup.data_type) run.data_type = setup.data_type;
    Series series = located(run.where, [&] {
      return Series{run, collective_of(run, setup.collective), setup.system_for(run, warnings)};
    });
    if (setup.collective && series.collective != setup.collective) {
      warn_once(warnings, fmt::format("{} states {}, which holds over --collective", run.where.file,
                                      name_of(series.collective)));
    }
    try {
      attach_simulator(series, placed, warnings);
      placed.push_back(std::move(series));
    } catch (const InputError& error) {
      refusals.push_back(run.where.prefix(error.what()));
    }
  }
  if (placed.empty()) {
    throw InputError(
        "{}", refusals.empty() ? "every row has size 0. Measure larger sizes" : refusals.front());
  }
  for (const std::string& refusal : refusals)
    warn_once(warnings, refusal + ". This run is left out");
  return placed;
}

std::vector<Run> read_runs(std::span<const std::string> paths, std::string_view format,
                           Warnings& warnings) {
  std::vector<Run> runs;
  for (const std::string& path : paths) {
    std::ranges::move(read_measurements(read_text_file(path), format, warnings),
                      std::back_inserter(runs));
  }
  return runs;
}

}  // namespace collsim
