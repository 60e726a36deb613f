#pragma once

#include "step/folding.hpp"

namespace collsim::workload {

enum class Company : std::uint8_t { alone, neighbours };

/// Runs the step's alike ranks on the engine, and fills in its calls, its operations' times and its
/// neighbours' shares.
void execute(const Folding& folding, const std::deque<Epoch>& epochs, Company company, Step& step);

}  // namespace collsim::workload
