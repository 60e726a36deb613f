#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "collsim/core/collective.hpp"
#include "collsim/simulator/libraries/nccl/rules.hpp"

namespace collsim::nccl {

/// What the AWS plugin's tuner would pick on a generation of EFA. Nothing where it leaves
/// the choice to NCCL.
std::optional<Choice> aws_tuner_pick(std::string_view efa, Collective collective, int nodes,
                                     int ranks, Bytes size, std::span<const Choice> allowed);

}  // namespace collsim::nccl
