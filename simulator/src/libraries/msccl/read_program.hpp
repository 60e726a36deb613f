#pragma once

#include "collsim/core/files.hpp"
#include "libraries/msccl/program.hpp"

namespace collsim::msccl {

const NameTable<Mechanism>& protocol_names();

/// Reads MSCCL's XML, and checks each element by itself. Errors name the file and line.
Program read_program(const TextFile& file);

}  // namespace collsim::msccl
