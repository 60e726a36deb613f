#include <iostream>

#include "collsim/cli/cli.hpp"

int main(int argc, char** argv) {
  return collsim::cli::run({argv + 1, argv + argc}, std::cout, std::cerr);
}
