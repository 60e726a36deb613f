#include "readers/record_values.hpp"

#include <re2/re2.h>

#include "collsim/core/text.hpp"

namespace collsim::traces {

std::optional<Operation> operation_named(std::string_view name) {
  const std::string key = folded(name);
  if (key == "send" || key == "isend") return Operation{.kind = OperationKind::send};
  if (key == "recv" || key == "irecv" || key == "receive") {
    return Operation{.kind = OperationKind::receive};
  }
  if (key == "barrier") return Operation{.kind = OperationKind::barrier};
  const auto collective = collective_names().find(key);
  if (!collective) return std::nullopt;
  return Operation{.kind = OperationKind::collective, .communication = {.collective = *collective}};
}

std::string record_name(const Operation& operation) {
  if (operation.kind == OperationKind::send) return "send";
  if (operation.kind == OperationKind::receive) return "recv";
  if (operation.kind == OperationKind::barrier) return "barrier";
  return std::string(name_of(operation.communication.collective));
}

bool is_pairwise(const Operation& operation) {
  return operation.kind == OperationKind::send || operation.kind == OperationKind::receive;
}

Bytes checked_size(std::int64_t count, std::int64_t factor) {
  if (count < 0 || factor < 0 || (factor > 0 && count > largest_size / factor)) {
    throw InputError("a size of {}{} is not between 0 and {}. Correct the record, or remove it",
                     count, factor == 1 ? "" : fmt::format(" x {}", factor),
                     format_size(largest_size));
  }
  return count * factor;
}

Seconds checked_time(double count, Seconds unit) {
  constexpr Seconds longest{1e6};
  const Seconds time = count * unit;
  if (time >= Seconds{} && time <= longest) return time;
  throw InputError("a time of {} s is not between 0 and {} s. Correct the record, or remove it",
                   time.count(), longest.count());
}

std::int64_t read_integer(const JsonValue& value, std::int64_t least, std::int64_t most) {
  std::string text = value.text();
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  const auto number = to_integer(text);
  if (!number || *number < least || *number > most) {
    value.fail(
        fmt::format("it is {}. Give a whole number from {} to {}", quote(text), least, most));
  }
  return *number;
}

Bytes read_size(const JsonValue& value, std::int64_t factor) {
  const std::int64_t count = read_integer(value, 0, largest_size);
  return value.as([&](std::string_view /*written*/) { return checked_size(count, factor); });
}

Seconds read_time(const JsonValue& value, Seconds unit) {
  const double count = value.number();
  return value.as([&](std::string_view /*written*/) { return checked_time(count, unit); });
}

int rank_ending(const std::string& path) {
  static const RE2 ending(R"((?:^|\D)(\d{1,6})(?:\.[A-Za-z]+)*$)");
  int rank = -1;
  return RE2::PartialMatch(path, ending, &rank) ? rank : -1;
}

}  // namespace collsim::traces
