#include <iostream>

#include "collsim/cli/cli.hpp"
#include "collsim/core/progress.hpp"

int main(int argc, char** argv) {
  collsim::stop_on_ctrl_c();
  return collsim::cli::run({argv + 1, argv + argc}, std::cout, std::cerr);
}
