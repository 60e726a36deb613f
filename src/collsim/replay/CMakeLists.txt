# A library of the sources in some of these folders. Nothing here may use the simulator.
function(collsim_replay_library name)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(collsim_${name} STATIC ${sources})
  add_library(collsim::${name} ALIAS collsim_${name})
  set_target_properties(collsim_${name} PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(collsim_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
endfunction()

collsim_replay_library(replay_protocol protocol)
target_link_libraries(collsim_replay_protocol PUBLIC collsim::core)

collsim_replay_library(replay . control plan)
target_link_libraries(collsim_replay PUBLIC collsim::traces collsim::replay_protocol)

# Each backend is a program of its own, so that collsim starts without their libraries.
collsim_replay_library(replay_worker worker)
target_link_libraries(collsim_replay_worker PUBLIC collsim::replay_protocol)

add_custom_target(replay_backends)
function(collsim_replay_backend name)
  add_executable(collsim-replay-${name} worker/main.cpp)
  target_link_libraries(collsim-replay-${name} PRIVATE collsim::replay_${name})
  target_link_options(collsim-replay-${name} PRIVATE LINKER:--as-needed)
  set_target_properties(collsim-replay-${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(replay_backends collsim-replay-${name})
  install(TARGETS collsim-replay-${name} DESTINATION libexec/collsim)
endfunction()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI COMPONENTS CXX GLOBAL)
if(MPI_FOUND)
  collsim_replay_library(replay_mpi mpi)
  target_link_libraries(collsim_replay_mpi PUBLIC collsim::replay_worker MPI::MPI_CXX)
  collsim_replay_backend(mpi)
endif()

# Building collsim builds the backends whose toolkits are here.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies collsim replay_backends)
