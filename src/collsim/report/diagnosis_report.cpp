#include <algorithm>

#include <fmt/format.h>

#include "collsim/core/text.hpp"
#include "collsim/report/reports.hpp"

namespace collsim {

namespace {

std::string verdict_on(const Health& health) {
  if (!health.healthy) return "Too little evidence";
  return *health.healthy ? "Healthy" : "Not healthy";
}

Cell healthy_or_null(const Health& health) {
  return health.healthy ? Cell(*health.healthy) : Cell();
}

Table table_of_files(std::span<const FileHealth> files) {
  Table table{"files",
              {{"file", "file"},
               {"healthy"},
               {"verdict", "verdict"},
               {"reason"},
               {"causes", "likely cause"}}};
  for (const auto& [file, health, causes] : files) {
    table.rows.push_back({file, healthy_or_null(health), lower(verdict_on(health)), health.reason,
                          fmt::format("{}", fmt::join(causes, ", or "))});
  }
  return table;
}

}  // namespace

Report report_diagnosis(const Diagnosis& diagnosis) {
  std::string reason = diagnosis.health.reason;
  const auto fails = [](const FileHealth& one) { return one.health.healthy == false; };
  if (const auto failed = std::ranges::count_if(diagnosis.files, fails); failed > 0) {
    reason = fmt::format("{} of {} files {}. In {}, {}", failed, diagnosis.files.size(),
                         failed == 1 ? "fails" : "fail",
                         std::ranges::find_if(diagnosis.files, fails)->file, reason);
  }
  std::string text = wrap(fmt::format("{}: {}.", verdict_on(diagnosis.health), reason), 0);
  const Table files = table_of_files(diagnosis.files);
  if (!files.rows.empty()) text += "\n" + to_text(files);
  Table table{"findings", {{"cause"}, {"evidence"}, {"next_step"}, {"misfit"}, {"tied"}}};
  if (const auto tied = std::ranges::count_if(diagnosis.findings, &Finding::is_tied); tied > 0) {
    text += fmt::format("\nThe first {} causes fit alike. Their tests tell them apart.\n", tied);
  }
  for (const Finding& finding : diagnosis.findings) {
    table.rows.push_back(
        {finding.cause, finding.evidence, finding.next_step, finding.misfit, finding.is_tied});
    text += fmt::format("\n{}. {} (misfit {})\n{}{}", table.rows.size(), finding.cause,
                        format_percent(finding.misfit), wrap(finding.evidence + ".", 3),
                        wrap("Test: " + finding.next_step + ".", 3));
  }
  return {
      text, {{"healthy", healthy_or_null(diagnosis.health)}, {"reason", reason}}, {table, files}};
}

}  // namespace collsim
