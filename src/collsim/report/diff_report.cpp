#include <algorithm>

#include "collsim/core/text.hpp"
#include "collsim/report/reports.hpp"

namespace collsim {

Report report_changes(std::span<const Change> changes) {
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
               {"regressed", "regressed"}}};
  for (const Change& change : changes) {
    table.rows.push_back(
        {change.collective ? Cell(std::string(name_of(*change.collective))) : Cell(),
         change.ranks > 0 ? Cell(change.ranks) : Cell(), change.size, change.algorithm,
         change.old_library, change.new_library, in_microseconds(change.old_time),
         in_microseconds(change.new_time), change.fraction(), change.tolerance,
         change.regressed()});
  }
  const std::int64_t regressions = std::ranges::count_if(changes, &Change::regressed);
  return {fmt::format("{}\n{} in {}\n", to_text(table), counted(regressions, "regression"),
                      counted(std::ssize(changes), "point")),
          {{"regressions", regressions}},
          {table}};
}

}  // namespace collsim
