#include "result_file.hpp"

#include <filesystem>

#include "collsim/core/paths.hpp"
#include "collsim/core/text.hpp"

namespace collsim::api {
namespace {

class InterruptedJob : public Interrupted {
 public:
  explicit InterruptedJob(const std::string& notice) : message_("interrupted. " + notice) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  ///< which, unlike a string, is copied without throwing
};

/// For a.json that holds something: the first free name of a.partial.json, a.partial-2.json, …
std::string partial_path_for(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code absent;
  if (!fs::is_regular_file(path, absent) || fs::is_empty(path, absent)) return path;
  // Only the folder behind a link is known to be writable.
  const fs::path earlier = fs::is_symlink(path, absent) ? destination_of(path) : fs::path(path);
  for (int number = 1;; ++number) {
    const fs::path partial = fs::path(earlier).replace_extension(
        fmt::format(".partial{}{}", number == 1 ? "" : fmt::format("-{}", number),
                    earlier.extension().string()));
    if (!fs::exists(fs::symlink_status(partial, absent))) return partial;
  }
}

}  // namespace

ResultFile::ResultFile(std::string path, Warnings& warnings, std::string unit)
    : path_(std::move(path)),
      partial_path_(partial_path_for(path_)),
      warnings_(warnings),
      unit_(std::move(unit)) {}

ResultFile::~ResultFile() {
  if (!partial_notice_.empty()) warnings_.push_back(std::move(partial_notice_));
}

replay::Checkpoint ResultFile::checkpoint() {
  std::error_code absent;
  const bool is_stream = std::filesystem::is_other(path_, absent);
  return [this, is_stream](const replay::ReplayResult& result) {
    if (!is_stream) save(result);
  };
}

void ResultFile::save(const replay::ReplayResult& result) {
  write_file(result.is_complete ? path_ : partial_path_, replay::write_result(result));
  const bool is_beside = partial_path_ != path_;
  if (result.is_complete) {
    std::error_code ignored;
    if (is_beside && !partial_notice_.empty()) std::filesystem::remove(partial_path_, ignored);
    partial_notice_.clear();
    return;
  }
  partial_notice_ = fmt::format("{} holds what was measured: {}", partial_path_,
                                counted(std::ssize(result.points), unit_));
  if (is_beside) partial_notice_ += fmt::format(". The earlier {} is unchanged", path_);
}

void ResultFile::finish(const replay::ReplayResult& result) {
  save(result);
  if (!result.failure) return;
  const std::string notice = std::exchange(partial_notice_, {});
  try {
    check_stop();
  } catch (const Interrupted&) {
    throw InterruptedJob(notice);
  }
  throw RuntimeFailure(fmt::format("{}\nThe job is aborted. {}", result.failure->message, notice));
}

}  // namespace collsim::api
