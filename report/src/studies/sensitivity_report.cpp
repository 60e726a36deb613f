#include <algorithm>

#include "collsim/core/text.hpp"
#include "study_reports.hpp"

namespace collsim {
namespace {

bool is_clear(const Improvement& improvement, const ItemSensitivity& item) {
  return improvement.evaluation.time &&
         *item.unchanged.time > *improvement.evaluation.time * (1 + item.margin);
}

/// Compute is there for scale: it is the links and latencies that were asked about.
std::string sensitivity_answer(const std::string& subject, const ItemSensitivity& item) {
  const auto top = std::ranges::find_if(item.improvements, [](const Improvement& one) {
    return !one.is_combined && one.key != "compute_speed";
  });
  if (is_clear(*top, item)) {
    return fmt::format("For {}, {} buys the most: {} of its {}.", subject, top->description,
                       format_percent(top->saving), format_duration(*item.unchanged.time));
  }
  return fmt::format(
      "For {}, no one link or latency buys more than the model can tell ({}). The nearest is {}, "
      "at {}.",
      subject, format_percent(item.margin), top->description, format_percent(top->saving));
}

std::string remark_on(const Evaluation& after, const Evaluation& before) {
  if (!after.time) return after.failure;
  if (after.algorithm != before.algorithm || after.protocol != before.protocol)
    return fmt::format("the library then picks {}, {}", after.algorithm, after.protocol);
  constexpr double noticeable = 1.01;
  return *after.time > *before.time * noticeable ? "the library then plans worse" : "";
}

}  // namespace

void add_sensitivity(const Workload& workload, std::span<const ItemSensitivity> items,
                     Report& report) {
  Table table{"sensitivity",
              {{"size_bytes"},
               {"key"},
               {"change", "change"},
               {"time_us", "time, us"},
               {"saving", "saves", Style::percent},
               {"clear", "clearly"},
               {"bottleneck", workload.trace ? "busiest link then" : "bottleneck then"},
               {"remark", " "}}};
  for (std::size_t i = 0; i < items.size(); ++i) {
    const std::size_t first = table.rows.size();
    for (const Improvement& one : items[i].improvements) {
      const Evaluation& after = one.evaluation;
      table.rows.push_back({workload.trace ? Cell() : Cell(workload.calls[i].size), one.key,
                            one.description,
                            after.time ? Cell(in_microseconds(*after.time)) : Cell(),
                            after.time ? Cell(one.saving) : Cell(), is_clear(one, items[i]),
                            after.bottleneck, remark_on(after, items[i].unchanged)});
    }
    report.text +=
        fmt::format("\n{}\n{}", wrap(sensitivity_answer(describe_item(workload, i), items[i]), 0),
                    to_text(table, first));
  }
  report.tables.insert(report.tables.begin(), std::move(table));
}

}  // namespace collsim
