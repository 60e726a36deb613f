#pragma once

#include <string>

#include "collsim/studies/tune.hpp"

namespace collsim {

/// The rules as the file that NCCL's example tuner plugin reads from NCCL_TUNER_CONFIG_FILE.
/// What its user must know before loading it goes to `warnings`.
std::string write_tuner_file(const Tuning& tuning, Warnings& warnings);

}  // namespace collsim
