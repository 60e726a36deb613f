#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/report/reports.hpp"

namespace collsim {

Report report_diagnosis(const Diagnosis& diagnosis) {
  const auto& [healthy, reason] = diagnosis.health;
  std::string_view verdict = "Too little evidence";
  if (healthy) verdict = *healthy ? "Healthy" : "Not healthy";
  std::string text = wrap(fmt::format("{}: {}.", verdict, reason), 0);
  Table table{"findings", {{"cause"}, {"evidence"}, {"next_step"}, {"misfit"}, {"tied"}}};
  if (const auto tied = std::ranges::count_if(diagnosis.findings, &Finding::is_tied); tied > 0) {
    text += fmt::format("The first {} causes fit alike. Their tests tell them apart.\n", tied);
  }
  for (const Finding& finding : diagnosis.findings) {
    table.rows.push_back(
        {finding.cause, finding.evidence, finding.next_step, finding.misfit, finding.is_tied});
    text += fmt::format("\n{}. {} (misfit {})\n{}{}", table.rows.size(), finding.cause,
                        format_percent(finding.misfit), wrap(finding.evidence + ".", 3),
                        wrap("Test: " + finding.next_step + ".", 3));
  }
  return {text, {{"healthy", healthy ? Cell(*healthy) : Cell()}, {"reason", reason}}, {table}};
}

}  // namespace collsim
