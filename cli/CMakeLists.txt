collsim_library(cli PUBLIC collsim::report PRIVATE CLI11::CLI11)

add_executable(collsim src/main.cpp)
target_link_libraries(collsim PRIVATE collsim::cli)
# Building collsim builds the backends and plugins whose toolkits are here.
add_dependencies(collsim replay_backends)
