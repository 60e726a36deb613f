#pragma once

#include "collsim/core/json_reader.hpp"
#include "collsim/topology/fabric.hpp"

namespace collsim {

/// The "fabric" of a topology file.
Fabric read_fabric(const JsonValue& entry);

}  // namespace collsim
