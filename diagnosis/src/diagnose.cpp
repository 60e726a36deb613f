#include "collsim/diagnosis/diagnose.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "collsim/core/text.hpp"
#include "settings.hpp"

namespace collsim {
namespace {

/// All that bears on one file's verdict.
struct FileEvidence {
  Comparison comparison;
  std::vector<const RunFailure*> failures;
  std::vector<const LeftOutRun*> left_out;
  const DeviceMismatch* mismatch = nullptr;
};

struct FileVerdict {
  Health health;
  bool is_slow = false;  ///< even with its settings
  /// It should have shown whether its nodes are sound, so the others cannot speak for it.
  bool is_in_doubt = false;
  std::optional<Finding> setting;
};

std::map<std::string_view, FileEvidence> evidence_by_file(const Batch& batch,
                                                          const Comparison& comparison) {
  std::map<std::string_view, FileEvidence> files;
  for (const Point& point : comparison.points)
    files[point.series->run.where.file].comparison.points.push_back(point);
  for (const RunFailure& failure : batch.failures)
    files[failure.where.file].failures.push_back(&failure);
  for (const LeftOutRun& run : batch.left_out) files[run.where.file].left_out.push_back(&run);
  for (const DeviceMismatch& mismatch : batch.mismatches) files[mismatch.file].mismatch = &mismatch;
  return files;
}

const Point& largest_of(const Comparison& comparison) {
  return *std::ranges::max_element(comparison.points, {},
                                   [](const Point& point) { return point.sample.size; });
}

/// Why the predictions may be for another system than the one that was measured. Empty if not.
std::string other_system_in(const FileEvidence& file) {
  // On the right links, no other GPU is this much slower.
  constexpr double beyond_any_gpu = 4;
  if (file.mismatch != nullptr) {
    const Point& largest = largest_of(file.comparison);
    const double slowdown = largest.sample.time / largest.prediction.time;
    if (!file.mismatch->may_have_right_links || slowdown < beyond_any_gpu)
      return fmt::format("{}, so its speed cannot be judged", file.mismatch->reason);
  }
  for (const Point& point : file.comparison.points) {
    if (!point.series->contradiction.empty()) return point.series->contradiction;
  }
  return "";
}

bool has_only_lone_hosts(const Comparison& comparison) {
  const auto ran_alone = [](const Point& point) { return point.series->run.ran_alone; };
  const auto spans_hosts = [](const Point& point) { return point.series->run.nodes > 1; };
  return std::ranges::any_of(comparison.points, ran_alone) &&
         std::ranges::none_of(comparison.points, spans_hosts);
}

FileVerdict judge_rows(const FileEvidence& file, SettingsJudge& settings) {
  if (file.comparison.points.empty()) {
    if (file.left_out.empty()) return {{std::nullopt, "every row has size 0"}};
    return {.health = {std::nullopt, file.left_out.front()->reason}, .is_in_doubt = true};
  }
  const std::string lone_hosts =
      has_only_lone_hosts(file.comparison)
          ? "each host or process ran alone, as when nccl-tests is built without MPI, so no "
            "network was tested"
          : "";
  if (const std::string other = other_system_in(file); !other.empty()) {
    return {.health = {std::nullopt, lone_hosts.empty() ? other : other + "; and " + lone_hosts},
            .is_in_doubt = true};
  }
  FileVerdict verdict{judge_health(file.comparison)};
  verdict.is_slow = verdict.health.healthy == false;
  for (const auto& points : file.comparison.by_series()) {
    std::optional<HarmfulSettings> harm = settings.judge(points);
    if (!harm) continue;
    verdict.health = {false, std::move(harm->reason)};
    verdict.setting = std::move(harm->finding);
    break;
  }
  if (verdict.health.healthy == false) {
    if (!lone_hosts.empty()) verdict.health.reason += "; and " + lone_hosts;
    return verdict;
  }
  const auto refused = std::ranges::find_if(file.left_out, &LeftOutRun::is_refused);
  if (lone_hosts.empty() && refused == file.left_out.end()) return verdict;
  return {.health = {std::nullopt, lone_hosts.empty() ? (*refused)->reason : lone_hosts},
          .is_in_doubt = true};
}

std::string cause_of(FailureKind kind) {
  return fmt::format("a run {}", name_of(kind));
}

std::string next_step_after(FailureKind kind) {
  if (kind == FailureKind::wrong_data) {
    return "Take these nodes out of service, and run each alone with -c 1. Look for Xid and ECC "
           "errors in dmesg and `nvidia-smi -q`";
  }
  return "Run it again with NCCL_DEBUG=WARN, and read the job's error output and each host's "
         "dmesg. The host that reports an error is often only the peer of the one at fault";
}

std::vector<Finding> findings_of_failures(std::span<const RunFailure> failures) {
  std::vector<Finding> findings;
  for (const FailureKind kind :
       {FailureKind::wrong_data, FailureKind::error, FailureKind::stopped_early}) {
    const auto first = std::ranges::find(failures, kind, &RunFailure::kind);
    if (first == failures.end()) continue;
    const auto others = std::ranges::count(failures, kind, &RunFailure::kind) - 1;
    findings.push_back(
        {cause_of(kind),
         first->where.prefix(describe(*first)) +
             (others > 0 ? fmt::format(". So did {}", counted(others, "other run")) : ""),
         next_step_after(kind)});
  }
  return findings;
}

/// Where one file is slow and another passes the same test, they ran on different nodes, and the
/// second says nothing of the fault. Other tests that pass do: they rule causes out.
Comparison evidence_against(const Comparison& comparison, const std::set<std::string>& slow) {
  const auto is_in_slow_file = [&](const Point& point) {
    return slow.contains(point.series->run.where.file);
  };
  std::set<std::string> slow_tests;
  for (const Point& point : comparison.points) {
    if (is_in_slow_file(point)) slow_tests.insert(point.series->title());
  }
  Comparison part;
  std::ranges::copy_if(comparison.points, std::back_inserter(part.points), [&](const Point& point) {
    return is_in_slow_file(point) || !slow_tests.contains(point.series->title());
  });
  return part;
}

void add_leading_causes(std::span<const Finding> findings, std::vector<std::string>& causes) {
  for (const Finding& finding : findings) {
    if (&finding == findings.data() || finding.is_tied) causes.push_back(finding.cause);
  }
}

/// A failure says most. Files too short to judge one by one may still pass together.
Health overall_health(std::span<const FileHealth> files, const Comparison& judged,
                      const FileHealth* in_doubt) {
  const auto fails = [](const FileHealth& one) { return one.health.healthy == false; };
  if (files.size() == 1) return files.front().health;
  if (const auto failing = std::ranges::count_if(files, fails); failing > 0) {
    const auto broken = std::ranges::count_if(files, &FileHealth::has_failed_run);
    const FileHealth& first = broken > 0 ? *std::ranges::find_if(files, &FileHealth::has_failed_run)
                                         : *std::ranges::find_if(files, fails);
    const std::string count =
        broken > 0 && broken < failing
            ? fmt::format("of {} files, {} {} a run that failed, and {} more {} too slow",
                          files.size(), broken, broken == 1 ? "has" : "have", failing - broken,
                          failing - broken == 1 ? "is" : "are")
            : fmt::format("{} of {} files {}", failing, files.size(),
                          failing == 1 ? "fails" : "fail");
    return {false, fmt::format("{}. In {}, {}", count, first.file, first.health.reason)};
  }
  if (in_doubt == nullptr && judged.points.empty()) in_doubt = files.data();
  if (in_doubt == nullptr) return judge_health(judged);
  return {std::nullopt, fmt::format("in {}, {}", in_doubt->file, in_doubt->health.reason)};
}

}  // namespace

Diagnosis diagnose(const Batch& batch, const Profile& profile, Warnings& warnings) {
  const Comparison comparison = compare(batch.series, profile);
  warn_of_impossible_rows(comparison, warnings);
  auto evidence = evidence_by_file(batch, comparison);
  SettingsJudge settings(profile);
  CauseFinder faults(profile);
  Diagnosis diagnosis{.findings = findings_of_failures(batch.failures)};
  std::set<std::string> slow;
  Comparison judged;
  std::optional<FileHealth> in_doubt;
  for (const std::string& name : batch.files) {
    const FileEvidence& file = evidence[name];
    const FileVerdict verdict = judge_rows(file, settings);
    FileHealth& one = diagnosis.files.emplace_back(FileHealth{name, verdict.health});
    if (!file.failures.empty()) {
      one.health = {false, describe(*file.failures[0])};
      one.causes.push_back(cause_of(file.failures[0]->kind));
      one.has_failed_run = true;
    }
    if (verdict.setting) {
      one.causes.push_back(verdict.setting->cause);
      if (std::ranges::count(diagnosis.findings, verdict.setting->cause, &Finding::cause) == 0)
        diagnosis.findings.push_back(*verdict.setting);
    }
    if (verdict.is_slow) slow.insert(name);
    if (verdict.is_in_doubt && !in_doubt) in_doubt = one;
    if (!verdict.is_in_doubt)
      std::ranges::copy(file.comparison.points, std::back_inserter(judged.points));
  }
  diagnosis.health = overall_health(diagnosis.files, judged, in_doubt ? &*in_doubt : nullptr);
  if (diagnosis.health.healthy == true && !batch.left_out.empty()) {
    diagnosis.health.reason += fmt::format(", but for {} that cannot be judged",
                                           counted(std::ssize(batch.left_out), "run"));
  }
  if (slow.empty()) return diagnosis;
  const std::vector<Finding> shared = faults.findings_of(evidence_against(judged, slow));
  diagnosis.findings.insert(diagnosis.findings.end(), shared.begin(), shared.end());
  for (FileHealth& one : diagnosis.files) {
    if (!slow.contains(one.file) || !one.causes.empty()) continue;
    add_leading_causes(
        slow.size() == 1 ? shared : faults.findings_of(evidence[one.file].comparison), one.causes);
  }
  return diagnosis;
}

Diagnosis diagnose(std::span<const Series> series, const Profile& profile, Warnings& warnings) {
  Batch batch;
  add_series({series.begin(), series.end()}, batch);
  return diagnose(batch, profile, warnings);
}

}  // namespace collsim
