#pragma once

#include <variant>

#include "collsim/studies/sweep.hpp"

namespace collsim {

/// Builds the points of a sweep, which must outlive it.
class DesignSpace {
 public:
  struct Point {
    System system;
    Workload workload;
  };

  /// Refuses a key none of whose values can be applied, which is how a misspelt one shows.
  DesignSpace(const Sweep& sweep, Warnings& warnings);

  std::size_t size() const { return size_; }

  /// An input error says why there is no such design.
  Point at(std::size_t point, Warnings& warnings) const;

  /// Changes with anything that could change a result, the contents of files included.
  std::string fingerprint(std::string_view version) const;

 private:
  void load_topologies(const Axis& axis, Warnings& warnings);
  void check_applies(const Axis& axis) const;
  void check_fabric_keys() const;

  const Sweep& sweep_;
  std::size_t size_;
  std::optional<std::size_t> topology_axis_;
  /// For each topology, its setup or why it has none.
  std::vector<std::variant<Setup, InputError>> bases_;
};

}  // namespace collsim
