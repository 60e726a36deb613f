#pragma once

#include "collsim/core/progress.hpp"
#include "collsim/replay/job.hpp"

namespace collsim::api {

/// Where a job's measurements are saved. Only a complete result replaces an earlier file: until
/// then they go to a new one beside it. Make it before the job, so that Ctrl-C waits for the
/// saving.
class ResultFile {
 public:
  /// Messages count the result's points as `unit`. The warnings must outlive this.
  ResultFile(std::string path, Warnings& warnings, std::string unit = "point");
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;
  /// Says where the last checkpoint is, if an error came before `finish`.
  ~ResultFile();

  /// Saves the results so far. It does nothing for a pipe or a device.
  replay::Checkpoint checkpoint();

  /// Saves the last result, before the job is closed. If the job failed, it then raises
  /// RuntimeFailure, or Interrupted after Ctrl-C, saying where the result is.
  void finish(const replay::ReplayResult& result);

 private:
  void save(const replay::ReplayResult& result);

  Uninterrupted saving_;
  std::string path_;
  std::string partial_path_;  ///< `path_` itself, unless that held something
  Warnings& warnings_;
  std::string unit_;
  std::string partial_notice_;  ///< set while a partial result is saved and not yet reported
};

}  // namespace collsim::api
