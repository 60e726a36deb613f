#include "jobs_report.hpp"

namespace collsim {

void add_jobs(Report& report, std::span<const JobShare> jobs) {
  if (jobs.empty()) return;
  if (report.tables.back().key != "jobs") {
    report.tables.push_back({"jobs",
                             {{"job", "job"},
                              {"work", "work"},
                              {"alone_us", "alone, us"},
                              {"shared_us", "together, us"},
                              {"slowdown", "times as slow"}}});
  }
  Table& table = report.tables.back();
  const std::size_t first = table.rows.size();
  for (std::int64_t job = 0; const auto& [alone, shared, work] : jobs) {
    table.rows.push_back({job++, work, in_microseconds(alone), in_microseconds(shared),
                          alone > Seconds() ? shared / alone : 1.0});
  }
  report.text += "\n" + to_text(table, first);
}

}  // namespace collsim
