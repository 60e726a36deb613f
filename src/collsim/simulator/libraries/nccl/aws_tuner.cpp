// The plugin draws regions in the plane of size and ranks. Here each region is the size up to which
// its choice holds, at a few rank counts, read from aws-ofi-nccl's src/tuner (commit 2daf7d30).

#include "collsim/simulator/libraries/nccl/aws_tuner.hpp"

#include <algorithm>
#include <cmath>

namespace collsim::nccl {
namespace {

struct Corner {
  double ranks;
  double mebibytes;
};

struct Band {
  Choice choice;
  std::vector<Corner> upper_edge;
};

struct Chart {
  std::string_view efa;
  int gpus_per_node;
  Collective collective;
  std::vector<Band> bands;  ///< ring with Simple follows the last
};

constexpr double never = 1e-9;

const std::vector<Chart>& charts() {
  using enum Algorithm;
  using enum Protocol;
  using enum Collective;
  // clang-format off
  static const std::vector<Chart> all{
      {"efa2", 8, all_reduce, {
          {{tree, ll128}, {{16, 30}, {32, 36}, {64, 112}, {128, 288}, {256, 288}, {512, 320}, {1024, 512}, {2048, 384}, {4096, 384}}},
          {{ring, ll128}, {{17, 1024}, {64, 2048}, {128, 2048}, {160, 1280}, {224, 2048}, {256, 2048}, {257, never}}},
          {{nvls_tree, simple}, {{127, never}, {128, 6144}, {160, 7680}, {192, 9216}}}}},
      {"efa2", 1, all_reduce, {
          {{tree, ll128}, {{15, never}, {16, 2.26}, {64, 9.54}, {128, 113.9}}},
          {{ring, ll128}, {{2, 4.52}, {128, 257}}}}},
      {"efa3", 8, all_reduce, {
          {{tree, ll}, {{16, 0.1875}, {1024, 0.1875}}},
          {{tree, ll128}, {{16, 12.5}, {127, 123.5}, {1024, 208}}},
          {{ring, ll128}, {{16, 28.5}, {32, 280}, {64, 562}, {128, 524}, {129, never}}},
          {{nvls_tree, simple}, {{16, 102400}, {32, 486}, {256, 7168}, {448, 16384}}}}},
      {"efa3", 8, all_gather, {
          {{ring, ll}, {{16, 0.75}, {128, 4.5}, {384, 13}, {512, 19}, {768, 27}, {1024, 32}}},
          {{ring, ll128}, {{16, 226}, {32, 472}, {64, 912}, {384, 6912}, {896, 16384}}}}},
      {"efa3", 8, reduce_scatter, {
          {{ring, ll}, {{16, 0.75}, {128, 4.5}, {256, 7}, {512, 18}}},
          {{ring, ll128}, {{16, 278}, {32, 562}, {128, 2304}, {256, 6912}, {640, 16384}}}}},
      {"efa3", 1, all_reduce, {
          {{tree, ll}, {{2, 0.0625}, {64, 0.0625}}},
          {{tree, ll128}, {{2, 0.25}, {4, 1}, {8, 4}, {16, 16}, {32, 32}, {33, 1}, {96, 1}}},
          {{tree, simple}, {{31, never}, {32, 32}, {128, 32}}},
          {{ring, ll128}, {{2, 6}, {16, 48}, {128, 288}}}}},
      {"efa3", 1, all_gather, {
          {{pat, simple}, {{2, 1}, {8, 8}, {16, 16}, {32, 16}, {64, 48}, {128, 112}}},
          {{ring, ll128}, {{2, 4}, {16, 48}, {128, 288}}}}},
      {"efa3", 1, reduce_scatter, {
          {{pat, simple}, {{2, 1}, {32, 16}, {64, 48}, {128, 112}}},
          {{ring, ll128}, {{2, 4}, {16, 48}, {128, 288}}}}},
      {"efa4", 8, all_reduce, {
          {{tree, ll}, {{16, 0.375}, {1024, 0.375}}},
          {{tree, ll128}, {{16, 4.5}, {32, 17.5}, {64, 38.5}, {128, 54.5}, {256, 69.5}, {1024, 92.5}, {2048, 101.5}}},
          {{ring, ll128}, {{31, never}, {32, 127.5}, {64, 114.5}, {128, 86.5}, {129, never}}},
          {{nvls_tree, simple}, {{16, 102400}, {32, 415}, {64, 1023}, {512, 10240}, {1500, 32768}}}}},
      {"efa4", 8, all_gather, {
          {{ring, ll}, {{16, 0.75}, {32, 1.5}, {64, 2.5}, {128, 4.5}, {256, 16.5}, {1024, 71.5}, {2048, 203.5}}},
          {{ring, ll128}, {{16, 189.5}, {32, 435}, {64, 831}, {512, 7936}, {2048, 30720}}}}},
      {"efa4", 8, reduce_scatter, {
          {{ring, ll}, {{16, 0.75}, {32, 1.5}, {64, 2.5}, {128, 4.5}, {256, 16.5}, {512, 33.5}, {1024, 70.5}, {2048, 199.5}}},
          {{ring, ll128}, {{16, 209.5}, {32, 485}, {64, 565}, {256, 4096}, {512, 8192}}}}},
      {"efa4", 1, all_reduce, {
          {{tree, ll}, {{2, 0.03125}, {128, 0.03125}}},
          {{tree, ll128}, {{2, 0.125}, {128, 8}, {131072, 8192}}},
          {{tree, simple}, {{47, never}, {48, 20}, {128, 157}, {59831, 102400}}},
          {{ring, ll128}, {{2, 3}, {128, 284}, {45916, 102400}}}}},
      {"efa4", 1, all_gather, {
          {{pat, simple}, {{4, 1}, {16, 4}, {47, 12}, {48, 84}, {128, 237}, {17137, 32768}}},
          {{ring, ll128}, {{2, 2}, {8, 16}, {128, 278}, {15008, 32768}}}}},
      {"efa4", 1, reduce_scatter, {
          {{pat, simple}, {{4, 1}, {8, 3.19}, {16, 18.2}, {47, 64}, {48, 102}, {121928, 262144}}},
          {{ring, ll128}, {{2, 2}, {8, 16}, {48, 102}}}}},
  };
  // clang-format on
  return all;
}

/// Edges are straight on logarithmic axes, and go on past their ends.
double height_at(const std::vector<Corner>& edge, double ranks) {
  const auto right = std::find_if(edge.begin() + 1, edge.end() - 1,
                                  [&](const Corner& corner) { return corner.ranks >= ranks; });
  const Corner& left = *std::prev(right);
  const double along = std::log(ranks / left.ranks) / std::log(right->ranks / left.ranks);
  return left.mebibytes * std::pow(right->mebibytes / left.mebibytes, along);
}

}  // namespace

std::optional<Choice> aws_tuner_pick(std::string_view efa, Collective collective, int nodes,
                                     int ranks, Bytes size) {
  const auto chart = std::ranges::find_if(charts(), [&](const Chart& candidate) {
    return candidate.efa == efa && candidate.collective == collective &&
           candidate.gpus_per_node * nodes == ranks;
  });
  if (nodes <= 2 || chart == charts().end()) return {};
  for (const Band& band : chart->bands) {
    if (static_cast<double>(size) <= height_at(band.upper_edge, ranks) * MiB * (1 + 1e-9))
      return band.choice;
  }
  return Choice{Algorithm::ring, Protocol::simple};
}

}  // namespace collsim::nccl
