# bench/NAME.cpp becomes bench_NAME, which `./dev bench NAME` builds and runs.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE collsim::studies)
endforeach()
