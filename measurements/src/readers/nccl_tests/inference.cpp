// Three things in a row tell collectives apart: whether it has a reduction or a root, whether its
// count is of the whole buffer or of one rank's piece, and the ratio of busbw to algbw.

#include "readers/nccl_tests/inference.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include <fmt/format.h>
#include <re2/re2.h>

#include "collsim/core/text.hpp"
#include "collsim/topology/topology.hpp"

namespace collsim::readers {
namespace {

using Rows = std::span<const ResultRow>;
using enum Collective;

struct Candidate {
  Collective collective;
  int least_ranks = 1;
  int most_ranks = most_gpus;

  bool allows(int ranks) const { return least_ranks <= ranks && ranks <= most_ranks; }
};

using Candidates = std::vector<Candidate>;

/// The values of busbw / algbw that every row allows.
struct Ratio {
  double least = 0;
  double most = std::numeric_limits<double>::infinity();
};

Ratio ratio_of(Rows rows) {
  constexpr double slack = 1e-9;
  Ratio ratio;
  for (const ResultRow& row : rows) {
    const auto& [algbw, algbw_rounding] = row.algbw;
    const auto& [busbw, busbw_rounding] = row.busbw;
    if (algbw <= algbw_rounding) continue;
    ratio.least =
        std::max(ratio.least, (busbw - busbw_rounding) / (algbw + algbw_rounding) - slack);
    ratio.most = std::min(ratio.most, (busbw + busbw_rounding) / (algbw - algbw_rounding) + slack);
  }
  return ratio;
}

/// How many times count goes into size. 0 if every row is empty; nothing if rows disagree.
std::optional<int> pieces_of(Rows rows) {
  Bytes pieces = 0;
  for (const ResultRow& row : rows) {
    if (row.count == 0) continue;
    const Bytes piece = row.count * size_of(row.type);
    if (pieces == 0) pieces = row.sample.size / piece;
    if (row.sample.size % piece != 0 || row.sample.size / piece != pieces) return std::nullopt;
  }
  return pieces <= most_gpus ? std::optional(static_cast<int>(pieces)) : std::nullopt;
}

bool fits_columns(Collective collective, const ResultRow& row) {
  const bool has_root = collective == broadcast || collective == reduce || collective == gather ||
                        collective == scatter;
  if (has_root != (row.root.value_or(-1) >= 0)) return false;
  // sendrecv prints "sum" in the layouts where every test has every column.
  return reduces(collective) != row.reduction.empty() || (collective == sendrecv && row.root);
}

/// Solves ratio = 2 (n - 1) / n.
double all_reduce_ranks(double ratio) {
  return ratio < 2 ? std::min<double>(2 / (2 - ratio), most_gpus) : most_gpus;
}

Candidates candidates_for(Rows rows, int listed_ranks) {
  const Ratio ratio = ratio_of(rows);
  const std::optional<int> pieces = pieces_of(rows);
  Candidates candidates;
  for (const Collective collective : {all_reduce, all_gather, reduce_scatter, broadcast, reduce,
                                      alltoall, sendrecv, gather, scatter}) {
    if (!pieces || !fits_columns(collective, rows.front())) continue;
    if (has_pieces(collective)) {
      const bool is_one_rank = listed_ranks == 1 || ratio.most < 0.5;
      if (*pieces == 0) candidates.push_back({collective});
      if (*pieces > 1 || (*pieces == 1 && is_one_rank && ratio.least == 0)) {
        candidates.push_back({collective, *pieces, *pieces});
      }
    } else if (*pieces > 1) {
      continue;
    } else if (collective == all_reduce) {
      const auto least = static_cast<int>(std::ceil(all_reduce_ranks(ratio.least)));
      const auto most = static_cast<int>(all_reduce_ranks(ratio.most));
      if (ratio.least < 2 && least <= most) candidates.push_back({collective, least, most});
    } else if (ratio.least <= 1 && ratio.most >= 1) {
      candidates.push_back({collective});
    }
  }
  return candidates;
}

/// Keeps the preferred candidates, if there are any, and says whether there were.
template <typename Predicate>
bool prefer(Candidates& candidates, Predicate is_preferred) {
  if (std::ranges::none_of(candidates, is_preferred)) return false;
  std::erase_if(candidates, std::not_fn(is_preferred));
  return true;
}

bool prefer_only(Candidates& candidates, Collective wanted) {
  return prefer(candidates, [&](const Candidate& one) { return one.collective == wanted; });
}

std::string names_of(const Candidates& candidates) {
  std::vector<std::string_view> names;
  for (const Candidate& candidate : candidates) names.push_back(name_of(candidate.collective));
  return fmt::format("{}", fmt::join(names, " or "));
}

std::optional<Collective> collective_in_name(std::string_view path) {
  static const RE2 name(
      "(allreduce|allgather|reducescatter|broadcast|bcast|alltoall|all2all|sendrecv|reduce|gather|"
      "scatter)");
  const std::string letters = folded(path.substr(path.find_last_of('/') + 1));
  re2::StringPiece rest(letters);
  std::optional<Collective> named;
  for (std::string found; RE2::FindAndConsume(&rest, name, &found);) {
    if (named && named != collective_names().find(found)) return std::nullopt;
    named = collective_names().find(found);
  }
  return named;
}

void narrow_unlabelled(Rows rows, const Run& run, Candidates& candidates, Warnings& warnings) {
  if (run.most_ranks > 0) {
    prefer(candidates, [&](const Candidate& one) { return one.allows(run.most_ranks); });
  }
  // alltoall and sendrecv cannot work in place, so that result alone goes unchecked.
  if (const auto checks_in_place = rows.front().checks_in_place) {
    prefer(candidates, [&](const Candidate& one) {
      return (one.collective != alltoall && one.collective != sendrecv) == *checks_in_place;
    });
  }
  const auto named = collective_in_name(run.where.file);
  if (!named) return;
  const std::string fitting = names_of(candidates);
  const bool was_open = candidates.size() > 1;
  if (!prefer_only(candidates, *named)) {
    warnings.push_back(fmt::format("{}: the file's name says {}, but the rows are those of {}",
                                   run.where.file, name_of(*named), fitting));
  } else if (was_open) {
    warnings.push_back(fmt::format("{}: the rows may be {}; taking {} from the file's name",
                                   run.where.file, fitting, name_of(*named)));
  }
}

void settle_ranks(const Candidates& candidates, Run& run, Warnings& warnings) {
  const int least = std::ranges::min(candidates, {}, &Candidate::least_ranks).least_ranks;
  const int most = std::ranges::max(candidates, {}, &Candidate::most_ranks).most_ranks;
  const int listed = run.most_ranks;
  if ((least <= listed && listed <= most) || (least <= 2 && most == most_gpus && listed == 0))
    return;
  if (listed > 0) {
    warnings.push_back(run.where.prefix(
        fmt::format("the device list has {}, but the rows are those of {}; following the rows",
                    counted(listed, "rank"),
                    least == most ? std::to_string(least) : fmt::format("{} to {}", least, most))));
    if (run.nodes == 1 || most < listed) run.gpus_per_node = 0;
    run.nodes = 0;
  }
  run.least_ranks = least;
  run.most_ranks = most;
}

}  // namespace

void infer_collective_and_ranks(Rows rows, Run& run, Warnings& warnings) {
  Candidates candidates = candidates_for(rows, run.most_ranks);
  if (candidates.empty()) {
    warnings.push_back(run.where.prefix(
        "the sizes, counts and bandwidths fit no one collective. Check that the rows are from one "
        "run, and unedited"));
    return;
  }
  if (!run.collective || !prefer_only(candidates, *run.collective)) {
    narrow_unlabelled(rows, run, candidates, warnings);
    if (run.collective) {
      warnings.push_back(run.where.prefix(
          fmt::format("the log says {}, but the rows are those of {}; following the rows",
                      name_of(*run.collective), names_of(candidates))));
    }
  }
  run.collective.reset();
  if (candidates.size() == 1) {
    run.collective = candidates.front().collective;
  } else {
    for (const Candidate& one : candidates) run.possible_collectives.push_back(one.collective);
  }
  settle_ranks(candidates, run, warnings);
}

}  // namespace collsim::readers
