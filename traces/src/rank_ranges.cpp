#include "collsim/traces/rank_ranges.hpp"

#include "collsim/core/error.hpp"
#include "collsim/core/text.hpp"

namespace collsim::traces {

std::vector<int> parse_rank_ranges(std::string_view text, int ranks) {
  if (trim(text) == "all") return parse_rank_ranges(fmt::format("0-{}", ranks - 1), ranks);
  std::vector<int> listed;
  for (const std::string_view piece : split(text, ",")) {
    const std::size_t colon = piece.find(':');
    const std::string_view range = piece.substr(0, colon);
    const std::size_t dash = range.find('-', 1);
    const int first = parse_count(range.substr(0, dash), "a rank", 0, ranks - 1);
    const int last = dash == std::string_view::npos
                         ? first
                         : parse_count(range.substr(dash + 1), "a range's end", first, ranks - 1);
    const int step = colon == std::string_view::npos
                         ? 1
                         : parse_count(piece.substr(colon + 1), "a range's step", 1, ranks);
    for (int rank = first; rank <= last; rank += step) listed.push_back(rank);
    if (std::ssize(listed) > ranks)
      throw InputError("{} repeats ranks. List each once", quote(text));
  }
  return listed;
}

std::string format_rank_ranges(std::span<const int> ranks) {
  std::string text;
  for (std::size_t first = 0; first < ranks.size();) {
    const int step = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 0;
    std::size_t last = first;
    while (step > 0 && last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) ++last;
    if (step > 1 && last == first + 1) last = first;
    text += fmt::format("{}{}", first == 0 ? "" : ",", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    if (last > first && step > 1) text += fmt::format(":{}", step);
    first = last + 1;
  }
  return text;
}

std::vector<std::vector<int>> strided_communicators(std::span<const int> ranks, int size,
                                                    int stride) {
  const std::size_t block = static_cast<std::size_t>(size) * stride;
  if (block == 0 || ranks.size() % block != 0) return {};
  std::vector<std::vector<int>> communicators(ranks.size() / size);
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    communicators[i / block * stride + i % stride].push_back(ranks[i]);
  }
  return communicators;
}

}  // namespace collsim::traces
