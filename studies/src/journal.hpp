#pragma once

#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>

#include "collsim/studies/sweep.hpp"

namespace collsim {

inline constexpr std::string_view journal_format = "collsim-sweep-journal";
inline constexpr int journal_format_version = 1;

/// The finished points of one sweep, in a folder. Each process appends to a file of its own, so
/// that none needs a lock, even on a network file system. A file is a header and then a line of
/// JSON for each point; a line that was cut short counts for nothing. Threads may share a journal.
class Journal {
 public:
  struct Identity {
    std::string fingerprint;
    std::size_t points;
    std::size_t items;  ///< evaluations in each point
  };

  /// Reads what the folder holds, and refuses it if that is of another sweep. An empty name keeps
  /// the points in memory alone.
  Journal(std::filesystem::path folder, Identity identity);

  /// Whether any process is known to have finished the point.
  bool has(std::size_t point);
  std::size_t count() const;

  /// On return, the point outlives this process.
  void add(std::size_t point, PointResult result);

  /// Every point, all of which must be there. Damage that was met goes to `warnings`.
  std::vector<PointResult> take_all(Warnings& warnings);

  /// Removes the journal's files, and the folder if that leaves it empty.
  void remove();

 private:
  struct Place {
    std::streamoff offset = 0;
    int line = 0;
  };

  void start_own_file();
  void append(const std::string& line);
  void read_news();
  void read_news_of(const std::filesystem::path& path, Place& place);
  void check_header(const std::filesystem::path& path, const std::string& line) const;

  std::filesystem::path folder_;
  Identity identity_;
  mutable std::mutex mutex_;
  std::map<std::size_t, PointResult> points_;
  std::map<std::filesystem::path, Place> read_up_to_;
  std::chrono::steady_clock::time_point next_reading_;
  std::filesystem::path own_path_;
  std::ofstream own_file_;
  Warnings damage_;
};

}  // namespace collsim
