#pragma once

#include <string>
#include <vector>

#include "collsim/measurements/read_measurements.hpp"
#include "support.hpp"

namespace collsim {

struct Reading {
  std::vector<Run> runs;
  Warnings warnings;

  const Run& only() const {
    EXPECT_EQ(runs.size(), 1);
    return runs.at(0);
  }
};

inline Reading read(const std::string& text, const std::string& name = "log",
                    std::string_view format = "") {
  Reading reading;
  reading.runs = read_measurements({name, text}, format, reading.warnings);
  return reading;
}

/// A callable that reads the text, for RefusesWith.
inline auto reading(const std::string& text, std::string_view format = "") {
  return [=] { read(text, "log", format); };
}

/// Each sample as "size:microseconds".
inline std::string samples_of(const Run& run) {
  std::string text;
  for (const Sample& sample : run.samples) {
    text += fmt::format("{}{}:{:.7g}", text.empty() ? "" : " ", sample.size,
                        in_microseconds(sample.time));
  }
  return text;
}

/// As in "all_reduce 16..16 2x8": the collective, the ranks, and nodes x GPUs.
inline std::string shape_of(const Run& run) {
  return fmt::format("{} {}..{} {}x{}", run.collective ? name_of(*run.collective) : "?",
                     run.least_ranks, run.most_ranks, run.nodes, run.gpus_per_node);
}

}  // namespace collsim
