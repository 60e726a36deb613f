#pragma once

#include "collsim/report/report.hpp"

namespace collsim {

template <typename Json>
Json json_of(const Cell& cell) {
  return std::visit(
      []<typename Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::monostate>) {
          return Json();
        } else {
          return Json(value);
        }
      },
      cell);
}

}  // namespace collsim
