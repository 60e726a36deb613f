#include "collsim/replay/worker/backend.hpp"

int main(int argc, char** argv) {
  collsim::replay::run_worker({argv, argv + argc}, collsim::replay::make_backend);
}
