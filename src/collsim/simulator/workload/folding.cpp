#include "collsim/simulator/workload/folding.hpp"

#include <numeric>

namespace collsim::workload {
namespace {

/// The vertices are the ranks, then the parties, then the links.
ColouredGraph graph_of(const std::vector<int>& programs, std::span<const Party> parties,
                       const CallPricer& pricer) {
  enum Kind : std::uint8_t { rank_kind, party_kind, link_kind };
  ColouredGraph graph;
  for (int rank = 0; rank < std::ssize(programs); ++rank) {
    graph.vertices.push_back(
        blend(rank_kind, blend(programs[rank], pricer.multiprocessors_of(rank))));
  }
  const auto first_link = static_cast<int>(programs.size() + parties.size());
  for (const Party& party : parties) {
    const auto vertex = static_cast<int>(graph.vertices.size());
    graph.vertices.push_back(blend(party_kind, party.tariff->colour));
    for (std::size_t place = 0; place < party.ranks.size(); ++place) {
      const int rank = party.ranks[place];
      if (programs[rank] >= 0) graph.edges.push_back({vertex, rank, party.is_pair() ? place : 0});
    }
    for (const Tariff::Use& use : party.tariff->uses) {
      graph.edges.push_back(
          {vertex, first_link + pricer.link_of(party.placement, use.local), use.colour});
    }
  }
  for (const double capacity : pricer.cluster().capacities())
    graph.vertices.push_back(blend(link_kind, colour_of(capacity)));
  return graph;
}

}  // namespace

Folding fold(std::span<const Party> parties, const CallPricer& pricer, bool folds, Step& step) {
  const std::vector<int> programs = programs_by_rank(*step.trace);
  const ColouredGraph graph = graph_of(programs, parties, pricer);
  std::vector<int> classes(graph.vertices.size());
  std::iota(classes.begin(), classes.end(), 0);
  if (folds) classes = alike_vertices(graph);

  std::vector<int> numbers(classes.size(), -1);
  const auto number_in = [&](auto& list, std::size_t vertex) {
    int& number = numbers[classes[vertex]];
    if (number < 0) {
      number = static_cast<int>(list.size());
      list.emplace_back();
    }
    return number;
  };
  step.alike_of.assign(programs.size(), -1);
  for (int rank = 0; rank < std::ssize(programs); ++rank) {
    if (programs[rank] < 0) continue;
    AlikeRanks& alike = step.ranks[step.alike_of[rank] = number_in(step.ranks, rank)];
    alike.program = programs[rank];
    alike.ranks.push_back(rank);
  }
  Folding folding;
  const std::vector<double>& capacities = pricer.cluster().capacities();
  folding.class_of_link.assign(capacities.size(), -1);
  for (std::size_t p = 0; p < parties.size(); ++p) {
    const int number = number_in(step.parties, programs.size() + p);
    AlikeParties& alike = step.parties[number];
    if (alike.members.empty()) folding.parties.push_back(&parties[p]);
    alike.group = parties[p].tariff->group;
    alike.members.push_back(parties[p].ranks);
    for (const Tariff::Use& use : parties[p].tariff->uses) {
      const LinkId link = pricer.link_of(parties[p].placement, use.local);
      int& own = folding.class_of_link[link];
      if (own >= 0) continue;
      own = number_in(folding.capacities, programs.size() + parties.size() + link);
      folding.capacities[own] += capacities[link];
    }
  }
  return folding;
}

}  // namespace collsim::workload
