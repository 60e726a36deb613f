#include "network/fat_tree_faults.hpp"

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

using Words = std::span<const std::string_view>;

class FaultReader {
 public:
  FaultReader(const FatTreeShape& shape, double fraction, FatTreeFaults& faults)
      : shape_(shape), fraction_(fraction), faults_(faults) {}

  /// False if the words have no known form.
  bool read(const std::string& kind, Words numbers) {
    const std::size_t count = numbers.size();
    if (kind == "leaf" && (count == 1 || count == 2)) {
      hit_leaf(leaf_named(numbers));
    } else if (kind == "uplink" && (count == 2 || count == 3)) {
      hit(faults_.leaf_uplinks, leaf_named(numbers.first(count - 1)),
          number(numbers.back(), "the uplink", shape_.leaf_uplinks));
    } else if (kind == "spine" && count == 1) {
      hit_spine(spine_named(numbers[0]));
    } else if (kind == "corelink" && count == 2 && shape_.cores > 0) {
      hit(faults_.spine_uplinks, spine_named(numbers[0]),
          number(numbers[1], "the uplink", shape_.spine_uplinks));
    } else if (kind == "core" && count == 1 && shape_.cores > 0) {
      hit_core(number(numbers[0], "the core", shape_.planes * shape_.spines * shape_.cores));
    } else {
      return false;
    }
    return true;
  }

 private:
  static int number(std::string_view text, std::string_view what, int count) {
    return parse_count(text, what, 0, count - 1);
  }

  int leaf_named(Words numbers) const {
    if (numbers.size() == 1) return number(numbers[0], "the leaf", shape_.leaves());
    return number(numbers[0], "the group", shape_.groups) * shape_.leaves_per_group +
           number(numbers[1], "the leaf", shape_.leaves_per_group);
  }

  int spine_named(std::string_view text) const {
    return number(text, "the spine", shape_.pods * shape_.spines);
  }

  void hit(FatTreeFaults::Cables& cables, int below, int uplink) const {
    cables.try_emplace({below, uplink}, 1).first->second *= fraction_;
  }

  void hit_leaf(int leaf) {
    faults_.leaves.try_emplace(leaf, 1).first->second *= fraction_;
    for (int u = 0; u < shape_.leaf_uplinks; ++u) hit(faults_.leaf_uplinks, leaf, u);
  }

  void hit_spine(int spine) {
    for (int leaf = 0; leaf < shape_.leaves(); ++leaf) {
      if (shape_.pod_of(leaf) != spine / shape_.spines) continue;
      for (int u = spine % shape_.spines; u < shape_.leaf_uplinks; u += shape_.spines)
        hit(faults_.leaf_uplinks, leaf, u);
    }
    for (int u = 0; u < shape_.spine_uplinks; ++u) hit(faults_.spine_uplinks, spine, u);
  }

  void hit_core(int core) {
    const int column = core / shape_.cores % shape_.spines;
    for (int pod = core / shape_.cores / shape_.spines; pod < shape_.pods; pod += shape_.planes) {
      for (int u = core % shape_.cores; u < shape_.spine_uplinks; u += shape_.cores)
        hit(faults_.spine_uplinks, pod * shape_.spines + column, u);
    }
  }

  const FatTreeShape& shape_;
  double fraction_;
  FatTreeFaults& faults_;
};

}  // namespace

FatTreeFaults::FatTreeFaults(const FatTreeShape& shape, std::span<const FabricFault> faults) {
  for (const auto& [name, fraction] : faults) {
    const auto words = split(name, ":");
    const bool is_known = located({quote(name)}, [&] {
      return FaultReader(shape, fraction, *this).read(folded(words[0]), Words(words).subspan(1));
    });
    if (is_known) continue;
    throw InputError(
        "{} names no part of this fat tree. Write leaf:GROUP:LEAF, uplink:GROUP:LEAF:INDEX or "
        "spine:INDEX{}",
        quote(name), shape.cores > 0 ? ", core-link:SPINE:INDEX or core:INDEX" : "");
  }
}

}  // namespace collsim
