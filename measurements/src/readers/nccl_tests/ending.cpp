#include "readers/nccl_tests/ending.hpp"

#include <algorithm>

#include "collsim/core/text.hpp"

namespace collsim::readers {
namespace {

Bytes last_size_of(const SizeRange& range) {
  if (range.is_factor) {
    Bytes size = std::max<Bytes>(range.least, 1);
    while (range.step > 1 && size <= range.most / range.step) size *= range.step;
    return size;
  }
  const Bytes step = std::max<Bytes>(range.step, 1);
  return range.least + std::max<Bytes>(range.most - range.least, 0) / step * step;
}

bool reaches_last_size(const Job& job) {
  // A size is rounded down until each rank has a whole, aligned piece.
  constexpr Bytes alignment = 16;
  const SizeRange& range = *job.sizes;
  const Bytes size = job.rows.back().sample.size;
  const Bytes last = last_size_of(range);
  const Bytes rounding = alignment * (job.devices.empty() ? 1 : job.devices.rbegin()->first + 1);
  const Bytes last_step =
      range.is_factor ? last - last / std::max<Bytes>(range.step, 1) : range.step;
  return size + std::max(rounding, last_step / 2) >= last;
}

/// Old versions print the largest difference from the expected value, and allow so much for each
/// rank.
double allowed_rounding(DataType type) {
  if (type == DataType::float64) return 1e-12;
  if (type == DataType::float32) return 1e-5;
  return type == DataType::float16 || type == DataType::bfloat16 ? 1e-2 : 0;
}

std::optional<RunFailure> early_end_of(const Job& job, const std::string& file) {
  if (job.has_footer || job.goes_on_unseen) return std::nullopt;
  std::string detail;
  if (job.cut_row > 0) {
    detail = "the output ends in the middle of a row";
  } else if (job.rows.empty()) {
    if (job.has_started()) detail = "the output ends before the first row";
  } else if (job.sizes && !reaches_last_size(job)) {
    detail = fmt::format("the rows end at {}, and were to reach {}",
                         format_size(job.rows.back().sample.size),
                         format_size(last_size_of(*job.sizes)));
  }
  if (detail.empty() && (!job.is_last_warning_fatal || is_known_complete(job))) return std::nullopt;
  RunFailure failure = job.last_warning.value_or(
      RunFailure{.where = {file, job.rows.empty() ? job.line : job.rows.back().sample.line}});
  if (job.cut_row > 0) failure.where.line = job.cut_row;
  failure.kind = FailureKind::stopped_early;
  failure.detail = std::move(detail);
  return failure;
}

}  // namespace

bool is_known_complete(const Job& job) {
  return job.has_footer || (job.sizes && !job.rows.empty() && reaches_last_size(job));
}

std::vector<bool> wrong_rows_of(const Job& job) {
  constexpr int many_ranks = 1024;
  const int ranks =
      job.devices.empty() || job.device_list_is_cut ? many_ranks : job.devices.rbegin()->first + 1;
  const bool is_reported = job.failure && job.failure->kind == FailureKind::wrong_data;
  const bool is_passed = job.has_passed_check && !is_reported;
  std::vector<bool> wrong;
  wrong.reserve(job.rows.size());
  for (const ResultRow& row : job.rows) {
    wrong.push_back(row.is_wrong ||
                    (!is_passed && row.largest_error > allowed_rounding(row.type) * ranks));
  }
  if (is_reported && std::ranges::count(wrong, true) == 0) wrong.flip();
  return wrong;
}

std::optional<RunFailure> failure_of(const Job& job, const std::string& file) {
  std::optional<RunFailure> failure = job.failure;
  const std::vector<bool> wrong = wrong_rows_of(job);
  if (const auto first = std::ranges::find(wrong, true); first != wrong.end()) {
    const Sample& sample = job.rows[first - wrong.begin()].sample;
    if (!failure) failure = {.kind = FailureKind::wrong_data, .where = {file, sample.line}};
    if (!job.failure || std::ranges::any_of(job.rows, &ResultRow::is_wrong)) {
      failure->detail =
          fmt::format("wrong values in {}, the first at {}",
                      counted(std::ranges::count(wrong, true), "row"), format_size(sample.size));
    }
  }
  if (!failure) failure = early_end_of(job, file);
  if (failure) failure->collective = collective_names().find(job.test);
  return failure;
}

}  // namespace collsim::readers
