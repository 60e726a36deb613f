#include <algorithm>

#include "batch_report.hpp"
#include "collsim/core/text.hpp"
#include "reports.hpp"

namespace collsim {

namespace {

std::string answer_on(const Difference& difference, std::int64_t regressions) {
  std::string answer = fmt::format("{} in {}", counted(regressions, "regression"),
                                   counted(std::ssize(difference.changes), "point"));
  const bool is_new = !difference.new_failures.empty();
  if (const auto& failures = is_new ? difference.new_failures : difference.old_failures;
      !failures.empty()) {
    std::string_view fate = "run did not finish";
    if (failures.front().kind == FailureKind::wrong_data) fate = "run failed";
    if (failures.size() > 1) fate = "runs failed";
    return fmt::format(
        "{} {} {}: in {}, {}.{}", failures.size() == 1 ? "The" : std::to_string(failures.size()),
        is_new ? "new" : "old", fate, failures.front().where.file, describe(failures.front()),
        difference.changes.empty() ? "" : fmt::format(" The rest shows {}.", answer));
  }
  if (difference.missing > 0)
    answer +=
        fmt::format(", but the new side lacks {}", counted(difference.missing, "other point"));
  return answer + ".";
}

}  // namespace

Report report_changes(const Difference& difference) {
  const std::vector<Change>& changes = difference.changes;
  const bool has_one_file =
      std::ranges::adjacent_find(changes, std::not_equal_to(), &Change::file) == changes.end();
  const auto heading_if_stated = [&](std::string Change::* member, std::string_view heading) {
    return std::ranges::all_of(changes, &std::string::empty, member) ? "" : heading;
  };
  Table table{"points",
              {{"collective", "collective"},
               {"ranks", "ranks"},
               {"size_bytes", "size", Style::size},
               {"algorithm", heading_if_stated(&Change::algorithm, "algorithm")},
               {"old_library", heading_if_stated(&Change::old_library, "old")},
               {"new_library", heading_if_stated(&Change::new_library, "new")},
               {"old_us", "old, us"},
               {"new_us", "new, us"},
               {"change", "change in time", Style::signed_percent},
               {"tolerance", "tolerance", Style::percent},
               {"regressed", "regressed", Style::plain, Ink::red},
               {"file"}}};
  for (const Change& change : changes) {
    table.rows.push_back(
        {change.collective ? Cell(std::string(name_of(*change.collective))) : Cell(),
         change.ranks > 0 ? Cell(change.ranks) : Cell(), change.size, change.algorithm,
         change.old_library, change.new_library, in_microseconds(change.old_time),
         in_microseconds(change.new_time), change.fraction(), change.tolerance, change.regressed(),
         change.file});
  }
  const std::int64_t regressions = std::ranges::count_if(changes, &Change::regressed);
  std::vector<RunFailure> failures = difference.new_failures;
  failures.insert(failures.end(), difference.old_failures.begin(), difference.old_failures.end());
  const std::string answer = answer_on(difference, regressions);
  std::string text = answer + "\n";
  if (failures.size() > 1) text += "\n" + lines_of_failures(failures);
  Table part{table.key, table.columns};
  for (std::size_t i = 0; i < changes.size(); ++i) {
    part.rows.push_back(table.rows[i]);
    if (i + 1 < changes.size() && changes[i + 1].file == changes[i].file) continue;
    text +=
        fmt::format("\n{}{}", has_one_file ? "" : printable(changes[i].file) + "\n", to_text(part));
    part.rows.clear();
  }
  return {text,
          {{"regressions", regressions},
           {"failed_runs", std::ssize(failures)},
           {"missing_points", difference.missing},
           {"answer", answer}},
          {table, table_of_failures(failures)}};
}

}  // namespace collsim
