#include "collsim/simulator/schedule/pair_sizes.hpp"

#include <algorithm>
#include <numeric>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

constexpr std::size_t widest_table = 4096;

bool starts_as_number(std::string_view cell) {
  return cell.find_first_of("0123456789+-.") == 0;
}

}  // namespace

Call read_pair_sizes(const TextFile& file) {
  Call call{.collective = Collective::alltoall};
  std::vector<std::vector<Bytes>> rows;
  int number = 0;
  for (const std::string_view line : lines_of(file.text)) {
    ++number;
    const auto cells = split(line.starts_with('#') ? "" : line, ",; \t\"");
    const bool is_title =
        rows.empty() && 2 * std::ranges::count_if(cells, starts_as_number) <= std::ssize(cells);
    if (cells.empty() || is_title || line.starts_with("```")) continue;
    located({file.name, number}, [&] {
      if (cells.size() > widest_table) {
        throw InputError("{} sizes are past the limit of {} ranks", cells.size(), widest_table);
      }
      if (!rows.empty() && cells.size() != rows.front().size()) {
        throw InputError(
            "this row has {} sizes and the first has {}. Give one for each rank, "
            "0 where nothing is sent, without thousands separators",
            cells.size(), rows.front().size());
      }
      std::vector<Bytes>& row = rows.emplace_back(cells.size());
      std::ranges::transform(cells, row.begin(), parse_size);
      call.size = std::max(call.size, std::reduce(row.begin(), row.end()));
    });
  }
  if (rows.empty() || rows.size() != rows.front().size()) {
    throw InputError(
        "{}: found {} of {}. Give a row and a column for each rank, with 0 for nothing and without "
        "labels",
        file.name, counted(std::ssize(rows), "row"),
        counted(rows.empty() ? 0 : std::ssize(rows.front()), "size"));
  }
  call.pair_sizes = std::make_shared<const std::vector<std::vector<Bytes>>>(std::move(rows));
  return call;
}

}  // namespace collsim
