#include "collsim/simulator/schedule/transfers.hpp"

#include "collsim/core/error.hpp"
#include "schedule/limits.hpp"

namespace collsim {

void TransferList::check_count(double transfers) {
  if (transfers > most_transfers) transfer_limit.check(transfers);
}

void TransferList::reserve(double transfers) {
  check_count(transfers);
  const auto count = static_cast<std::size_t>(transfers);
  transfers_.reserve(count);
  first_wait_.reserve(count + 1);
  waits_.reserve(2 * count);
}

TransferId TransferList::add(const Transfer& transfer, std::span<const Wait> waits) {
  check_count(size() + 1);
  transfers_.push_back(transfer);
  for (const Wait& wait : waits) {
    if (wait.transfer >= 0) waits_.push_back(wait);
  }
  first_wait_.push_back(waits_.size());
  return size() - 1;
}

std::string TransferList::name_of(TransferId id) const {
  if (names_) return names_(id);
  return fmt::format("transfer {} from rank {} to rank {}", id, transfers_[id].from,
                     transfers_[id].to);
}

}  // namespace collsim
