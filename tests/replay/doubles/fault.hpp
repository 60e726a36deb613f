#pragma once

#include <cstdlib>
#include <sstream>
#include <string>

namespace collsim::doubles {

/// The one of `kinds` that strikes this call, or an empty string. COLLSIM_TEST_FAULT is
/// "KIND RANK COUNT SPARED": it strikes that rank's calls of so many elements, but the first few.
inline std::string fault_at(std::string_view kinds, int rank, std::size_t count) {
  static int seen = 0;
  const char* text = std::getenv("COLLSIM_TEST_FAULT");
  std::istringstream words(text == nullptr ? "" : text);
  std::string kind;
  int struck_rank = -1;
  std::size_t struck_count = 0;
  int spared = 0;
  words >> kind >> struck_rank >> struck_count >> spared;
  if (kinds.find(kind) == std::string_view::npos) return "";
  return rank == struck_rank && count == struck_count && ++seen > spared ? kind : "";
}

}  // namespace collsim::doubles
