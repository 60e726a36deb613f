// For a backend that has the double linked in, and so has no library to load.

#include "nccl/library.hpp"

std::string collsim::replay::load_nccl() {
  return "the test double";
}
