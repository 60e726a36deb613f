#include "collsim/measurements/run_failure.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "collsim/core/text.hpp"

namespace collsim {
namespace {

std::string place_of(const RunFailure& failure) {
  constexpr std::ptrdiff_t most_named = 4;
  if (!failure.host.empty()) return " on " + failure.host;
  if (!failure.hosts || failure.hosts->empty()) return "";
  const std::vector<std::string>& hosts = *failure.hosts;
  if (std::ssize(hosts) <= most_named) return fmt::format(" on {}", fmt::join(hosts, " and "));
  return fmt::format(" on {} and {}", hosts.front(), counted(std::ssize(hosts) - 1, "other host"));
}

}  // namespace

std::string_view name_of(FailureKind kind) {
  if (kind == FailureKind::error) return "failed";
  return kind == FailureKind::stopped_early ? "stopped early" : "returned wrong data";
}

std::string describe(const RunFailure& failure) {
  std::string text = "the ";
  if (failure.collective) text += fmt::format("{} ", name_of(*failure.collective));
  text += fmt::format("run {}{}", name_of(failure.kind), place_of(failure));
  if (!failure.detail.empty()) text += fmt::format(" ({})", failure.detail);
  if (!failure.message.empty()) text += fmt::format(" with the message \"{}\"", failure.message);
  return text;
}

bool quotes_a_failure(std::string_view text) {
  static const RE2 quotation(R"(\swith\s+the\s+message\s+\\?")", RE2::Latin1);
  return RE2::PartialMatch(text, quotation);
}

}  // namespace collsim
