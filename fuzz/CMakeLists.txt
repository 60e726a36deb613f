# fuzz/NAME.cpp becomes fuzz_NAME, which `./dev fuzz NAME` builds and runs. Other builds only
# declare them, so that they are linted.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  if(COLLSIM_FUZZ)
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${source})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE collsim::collsim)
  collsim_sees_into(fuzz_${name} topology simulator replay studies)
endforeach()
